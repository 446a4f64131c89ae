"""One program's trial: first the check of its results, and later, with the GPU to itself, its timing."""
import shutil
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from programs.capture import capture
from programs.program import Program, own_check
from programs.versions import Result, Rewriter, Version
from samples import EVERY_REWRITE

MODES = ['plain', 'block']
VERDICTS = ['different', 'error', 'undecided', 'same']  # the worst first
SELF_COMPARISONS = 3


@dataclass
class Row:
    program: str
    stage: str  # 'check' or 'time'
    mode: str
    kernel: str
    result: str
    original_ms: float | None = None
    speed_up: float | None = None
    detail: str = ''


def worst(results: list[Result], kernel: str) -> Result:
    missing = {'verdict': 'error', 'detail': 'verify gave no result'}
    return min((result for result in results if result['function'] == kernel),
               key=lambda result: VERDICTS.index(result['verdict']), default=missing)


class Trial:
    def __init__(self, options: Namespace, program: Program, folder: Path) -> None:
        self.options, self.program, self.folder = options, program, folder
        sassfix = options.build / 'sassfix'
        folder.mkdir()
        self.rewriter = rewriter = Rewriter(sassfix, program.executable, folder, options.limit)
        self.capture = capture(sassfix, program, rewriter.kernels(), folder / 'launches', options.limit)
        self.checked = {'plain': rewriter.plain('plain-checked', EVERY_REWRITE),
                        'block': rewriter.with_blocks('block-checked', EVERY_REWRITE, self.capture)}
        self.timed = {'plain': rewriter.plain('plain-timed', []),
                      'block': rewriter.with_blocks('block-timed', [], self.capture)}
        self.own_checks: dict[bytes, str] = {}

    def varies(self, kernel: str) -> bool:
        """`verify` asks this once, which a rare race can slip through."""
        launches = self.capture.launches[kernel] * SELF_COMPARISONS
        results = self.rewriter.verify(self.program.executable, self.capture, launches)
        return worst(results, kernel)['verdict'] in ('different', 'undecided')

    def judge(self, stage: str, mode: str, kernel: str, result: Result) -> Row:
        verdict, detail = result['verdict'], result.get('detail', '')
        if 'own results vary' in detail or (verdict == 'different' and self.varies(kernel)):
            verdict = 'varies'
        return Row(self.program.name, stage, mode, kernel, verdict, detail=detail)

    def own_check(self, executable: Path) -> str:
        contents = executable.read_bytes()
        if contents not in self.own_checks:
            log = self.folder / f'{executable.name}.log'
            self.own_checks[contents] = own_check(self.program, executable, log, self.options.limit)
        return self.own_checks[contents]

    def fall_back(self, row: Row, version: Version) -> None:
        """Where bits cannot be compared, the program's own check has the last word."""
        outcome = 'does not finish' if self.capture.timed_out else self.own_check(version.executable)
        if outcome == 'fails' and self.own_check(self.program.executable) == 'fails':
            outcome = 'fails, as in the original'
        if outcome == 'fails':
            row.result, row.detail = 'different', f'own check fails; {row.result}: {row.detail}'
        else:
            row.result += f'; own check {outcome}'

    def check(self) -> list[Row]:
        rows, results = [], {}  # by kernel and code, since both modes often give the same
        for mode, version in self.checked.items():
            fresh = [kernel for kernel, code in version.changed.items()
                     if kernel in self.capture.launches and (kernel, code) not in results]
            launches = [launch for kernel in fresh for launch in self.capture.launches[kernel]]
            verified = self.rewriter.verify(version.executable, self.capture, launches)
            results.update({(kernel, version.changed[kernel]): worst(verified, kernel) for kernel in fresh})
            for kernel in [*self.capture.launches, *self.capture.missed]:
                row = Row(self.program.name, 'check', mode, kernel, 'unchanged')
                if kernel in version.changed and kernel in self.capture.missed:
                    row.result, row.detail = 'not captured', self.capture.missed[kernel]
                elif kernel in version.changed:
                    row = self.judge('check', mode, kernel, results[kernel, version.changed[kernel]])
                if row.result in ('varies', 'undecided', 'not captured'):
                    self.fall_back(row, version)
                rows.append(row)
        return rows

    def changes_in(self, mode: str) -> dict[str, str]:
        return {kernel: code for kernel, code in self.timed[mode].changed.items()
                if kernel in self.capture.launches}

    def needs_timing(self) -> bool:
        return any(map(self.changes_in, MODES))

    def time(self) -> list[Row]:
        """Kernels that did not change are timed too, once, to find the program's longest."""
        rows, results = [], {}
        for mode, version in self.timed.items():
            rows += [Row(self.program.name, 'time', mode, kernel, 'not captured', detail=reason)
                     for kernel, reason in self.capture.missed.items() if kernel in version.changed]
            if not self.changes_in(mode):
                rows.append(Row(self.program.name, 'time', mode, '*', 'unchanged', speed_up=1))
                continue
            code = {kernel: version.changed.get(kernel) for kernel in self.capture.launches}
            fresh = [kernel for kernel in code if (kernel, code[kernel]) not in results]
            launches = [self.capture.largest_launch(kernel) for kernel in fresh]
            verified = self.rewriter.verify(version.executable, self.capture, launches, '--time')
            results.update({(kernel, code[kernel]): worst(verified, kernel) for kernel in fresh})
            for kernel in code:
                result = results[kernel, code[kernel]]
                row = (self.judge('time', mode, kernel, result) if code[kernel]
                       else Row(self.program.name, 'time', mode, kernel, 'unchanged'))
                if 'time_a' in result:
                    before, after = result['time_a']['median_ms'], result['time_b']['median_ms']
                    row.original_ms, row.speed_up = before, before / after if code[kernel] else 1
                rows.append(row)
        return rows

    def keep(self, folder: Path) -> None:
        """All but the captured memory, which can take gigabytes."""
        shutil.copytree(self.folder, folder, dirs_exist_ok=True,
                        ignore=shutil.ignore_patterns('data-*', 'unchanged'))
        shutil.copy(self.program.executable, folder / 'original')
