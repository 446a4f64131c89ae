"""Compares a kernel with its rewrites, and looks into any difference."""
from pathlib import Path
from typing import Protocol

from random_cuda.builds import Rewrite
from random_cuda.device import Outcome, Run
from random_cuda.generator import Kernel
from random_cuda.launches import LAUNCHES, Launch
from random_cuda.stalls import LONGEST, LONGEST_WITHOUT_YIELD, raise_stalls
from random_cuda.worker import Crash

REPEATS = 8  # a timing fault may not show in every run
REFUSED = 'is refused'

Results = list[tuple[Run, Outcome]]


class Runner(Protocol):
    def run(self, kernel: Kernel, runs: list[Run]) -> list[Outcome]: ...


class Comparison:
    def __init__(self, runner: Runner, kernel: Kernel, original: Path) -> None:
        self.runner, self.kernel, self.original = runner, kernel, original
        self.launches = [launch for launch in LAUNCHES if launch.suits(kernel)]
        self.expected: dict[Launch, Outcome] = {}
        self.launches_compared = 0

    def launches_for(self, rewrite: Rewrite) -> list[Launch]:
        promised = rewrite.mode.dynamic_shared
        return [launch for launch in self.launches
                if promised is None or launch.shared_bytes(self.kernel) <= promised]

    def run(self, runs: list[Run]) -> Results:
        return list(zip(runs, self.runner.run(self.kernel, runs)))

    def repeat(self, cubin: Path, launches: list[Launch]) -> Results:
        return self.run([Run(cubin, launch) for launch in launches] * REPEATS)

    def learn(self, results: Results) -> None:
        """A launch that the original cannot make, for want of registers, says nothing about a rewrite."""
        self.expected = {run.launch: outcome for run, outcome in results
                         if run.cubin == self.original and isinstance(outcome, int)}

    def mismatches(self, results: Results) -> Results:
        return [(run, outcome) for run, outcome in results
                if self.expected.get(run.launch, outcome) != outcome]

    def fault_of_original(self) -> str | None:
        try:
            results = self.repeat(self.original, self.launches)
        except Crash as crash:
            return f'the original fails: {crash}'
        self.learn(results)
        if not self.expected:
            return f'the original is always refused: {results[0][1]}'
        return f'the original varies: {describe(varying)}' if (varying := self.mismatches(results)) else None

    def fault_of(self, cubin: Path, launches: list[Launch]) -> str | None:
        try:
            return describe(self.mismatches(self.repeat(cubin, launches))) or None
        except Crash as crash:
            return f'fails: {crash}'

    def effect_of_stalls(self, rewrite: Rewrite) -> str:
        for stall in (LONGEST_WITHOUT_YIELD, LONGEST):
            slow = rewrite.cubin.with_suffix(f'.stall{stall}.cubin')
            if not slow.exists():
                slow.write_bytes(raise_stalls(rewrite.cubin.read_bytes(), stall))
            if not self.fault_of(slow, self.launches_for(rewrite)):
                return f'raising every stall to {stall} cures it'
        return 'raising the stalls does not cure it'

    def faults(self, rewrites: list[Rewrite]) -> dict[str, str]:
        """What went wrong, by the name of the mode. It is empty when all agree."""
        runs = [Run(self.original, launch) for launch in self.launches]
        runs += [Run(rewrite.cubin, launch) for rewrite in rewrites for launch in self.launches_for(rewrite)]
        try:
            results = self.run(runs)
        except Crash as crash:
            return self.diagnose(rewrites, {}) or {'some mode': f'failed once, but not again: {crash}'}
        self.learn(results)
        self.launches_compared = sum(run.launch in self.expected for run in runs) - len(self.expected)
        wrong = self.mismatches(results)
        if self.expected and not wrong:
            return {}
        seen = {rewrite.cubin: describe([result for result in wrong if result[0].cubin == rewrite.cubin])
                for rewrite in rewrites}
        return self.diagnose([rewrite for rewrite in rewrites if seen[rewrite.cubin]], seen)

    def diagnose(self, suspects: list[Rewrite], seen: dict[Path, str]) -> dict[str, str]:
        if fault := self.fault_of_original():
            return {'original': fault}
        faults = {}
        for rewrite in suspects:
            if fault := self.fault_of(rewrite.cubin, self.launches_for(rewrite)):
                ran = not fault.startswith(REFUSED)
                faults[rewrite.mode.name] = f'{fault}; {self.effect_of_stalls(rewrite)}' if ran else fault
            elif rewrite.cubin in seen:
                faults[rewrite.mode.name] = f'{seen[rewrite.cubin]}, but not in {REPEATS} more runs'
        return faults


def describe(mismatches: Results) -> str:
    """For example "differs in 'one warp', 'large grid'"."""
    launches: dict[str, dict[str, None]] = {}
    for run, outcome in mismatches:
        kind = f'{REFUSED}, {outcome},' if isinstance(outcome, str) else 'differs'
        launches.setdefault(kind, {})[repr(run.launch.name)] = None
    return '; '.join(f'{kind} in {", ".join(names)}' for kind, names in sorted(launches.items()))
