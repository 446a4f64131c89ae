"""Compiles seeded random CUDA C, rewrites it in several modes, and compares the results on the GPU."""
import argparse
import itertools
import math
import os
import queue
import shlex
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from random_cuda import builds
from random_cuda.comparison import Comparison
from random_cuda.driver import Driver, DriverError
from random_cuda.generator import KERNELS_PER_SEED, PRELUDE, Kernel, generate, source_file
from random_cuda.worker import Worker
from random_cuda.writer import LEAST_SM
from samples import ToolFailure, run_tool

GPU_WORKERS = 3  # processes take turns on a GPU, so more would only wait
MOST_FAILURES_SHOWN = 30


class Campaign:
    def __init__(self, options: argparse.Namespace, sm: int, scratch: Path) -> None:
        self.options, self.sm, self.scratch = options, sm, scratch
        self.deadline: float = time.monotonic() + (math.inf if options.count else options.seconds)
        self.seeds = itertools.islice(itertools.count(options.seed), options.count)
        self.lock = threading.Lock()
        self.counts: Counter[str] = Counter()
        self.idle_workers: queue.LifoQueue[Worker] = queue.LifoQueue()

    def has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def fail(self, seed: int, folder: Path, text: str, notes: list[str]) -> None:
        """Keeps the folder's files, and adds the failure to the README.txt among them."""
        kept = self.options.output / folder.relative_to(self.scratch)
        again = shlex.join(['python3', sys.argv[0], '--build', str(self.options.build), '--seed', str(seed),
                            '--count', '1'])
        with self.lock:
            self.counts['failures'] += 1
            shutil.copytree(folder, kept, dirs_exist_ok=True)
            with open(kept / 'README.txt', 'a') as readme:
                print(text, *notes, f'To repeat: {again}\n', sep='\n', file=readme)
            if self.counts['failures'] <= MOST_FAILURES_SHOWN:
                print(f'FAIL  {kept}: {text}', flush=True)

    def compare(self, worker: Worker, seed: int, kernel: Kernel, original: Path,
                rewrites: list[builds.Rewrite]) -> None:
        comparison = Comparison(worker, kernel, original)
        faults = comparison.faults(rewrites)
        with self.lock:
            self.counts.update(builds=1, rewrites=len(rewrites), launches=comparison.launches_compared)
            self.counts.update(name for rewrite in rewrites for name in rewrite.passes[kernel.name])
        if faults:
            original.with_name(f'{kernel.name}.cu').write_text(source_file([kernel]))
            modes = {fault: [mode for mode in faults if faults[mode] == fault] for fault in faults.values()}
            text = ''.join(f'\n    {", ".join(names)}: {fault}' for fault, names in modes.items())
            notes = [f'{rewrite.command}  # acted: {", ".join(sorted(rewrite.passes[kernel.name]))}'
                     for rewrite in rewrites if rewrite.mode.name in faults]
            self.fail(seed, original.parent, kernel.name + text, notes)

    def test_build(self, seed: int, kernels: list[Kernel], original: Path) -> None:
        rewrites = builds.rewrite_in_every_mode(self.options.build / 'sassfix', original, kernels)
        worker = self.idle_workers.get()
        try:
            for kernel in kernels:
                changed = [rewrite for rewrite in rewrites if kernel.name in rewrite.passes]
                if changed and self.has_time():
                    self.compare(worker, seed, kernel, original, changed)
        finally:
            self.idle_workers.put(worker)

    def compile(self, seed: int, kernels: list[Kernel], folder: Path) -> Iterator[Path]:
        """The compiler crashes on a few seeds, which says nothing about sassfix."""
        try:
            ptx = builds.compile_to_ptx(kernels, seed, self.sm, folder)
            for build in builds.build_names(seed):
                if self.has_time():
                    original = folder / build / 'original.cubin'
                    original.parent.mkdir()
                    builds.assemble(ptx, build, seed, self.sm, original)
                    yield original
        except ToolFailure as failure:
            print(f'SKIP  seed {seed}: {str(failure)[:300]}', flush=True)

    def test_seed(self, seed: int) -> None:
        folder = self.scratch / str(seed)
        folder.mkdir()
        kernels = generate(seed, self.sm)
        for original in self.compile(seed, kernels, folder):
            try:
                self.test_build(seed, kernels, original)
            except ToolFailure as failure:
                self.fail(seed, original.parent, str(failure), [])
        shutil.rmtree(folder)

    def next_seed(self) -> int | None:
        with self.lock:
            seed = next(self.seeds, None) if self.has_time() else None
            self.counts['seeds'] += seed is not None
            return seed

    def test_seeds(self) -> None:
        try:
            while (seed := self.next_seed()) is not None:
                self.test_seed(seed)
        except BaseException:
            self.deadline = 0
            raise

    def run(self) -> None:
        digest_cubin = self.scratch / 'digest.cubin'
        workers = [Worker(digest_cubin, self.options.patience) for _ in range(GPU_WORKERS)]
        with ThreadPoolExecutor(self.options.jobs) as pool:
            try:
                run_tool('nvcc', f'-arch=sm_{self.sm}', '-cubin', PRELUDE.with_name('digest.cu'),
                         '-o', digest_cubin)
                for worker in workers:
                    self.idle_workers.put(worker)
                for task in [pool.submit(self.test_seeds) for _ in range(self.options.jobs)]:
                    task.result()
            finally:
                self.deadline = 0
        for worker in workers:
            worker.stop()


def report(counts: Counter[str], gpu: Driver, first_seed: int) -> bool:
    """Returns whether the test passed."""
    idle = [name for name in builds.PASSES if not counts[name]]
    must_all_act = gpu.sm == 90  # which the generator's statements were chosen for
    print(f'{gpu.name} (sm_{gpu.sm}), seeds {first_seed} to {first_seed + counts["seeds"] - 1}')
    print(f'Compared {counts["builds"]} builds of kernels with {counts["rewrites"]} rewrites, '
          f'in {counts["launches"]} launches')
    print('Rewrites in which each pass acted:', ', '.join(f'{name} {counts[name]}' for name in builds.PASSES))
    if idle:
        print(f'{"FAIL  never" if must_all_act else "Never"} acted: {", ".join(idle)}')
    print(f'{counts["failures"]} builds failed')
    return counts['builds'] > 0 and not (idle and must_all_act) and not counts['failures']


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError('it must be at least 1')
    return int(text)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--build', type=Path, default=Path('build'), help='the folder that holds sassfix')
    parser.add_argument('--output', type=Path, help='for failures (default: BUILD/random-failures)')
    parser.add_argument('--seed', type=positive, default=1, help='the first seed')
    length = parser.add_mutually_exclusive_group()
    length.add_argument('--seconds', type=positive, default=60, help='how long to go on (default: 60)')
    length.add_argument('--count', type=positive, help=f'how many seeds, of {KERNELS_PER_SEED} kernels')
    parser.add_argument('--jobs', type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument('--patience', type=positive, default=10, help='seconds until a kernel counts as hung')
    options = parser.parse_args()
    options.output = options.output or options.build / 'random-failures'
    for tool in ('nvcc', 'ptxas', 'nvlink', str(options.build.absolute() / 'sassfix')):
        if not shutil.which(tool):
            parser.error(f'cannot find {tool}')
    return options


def main() -> int:
    options = read_options()
    options.build = options.build.absolute()
    try:
        gpu = Driver()
        if gpu.sm < LEAST_SM:
            raise DriverError(f'the kernels need sm_{LEAST_SM} or later, and this GPU is sm_{gpu.sm}')
        with tempfile.TemporaryDirectory() as scratch:
            campaign = Campaign(options, gpu.sm, Path(scratch))
            campaign.run()
    except (OSError, DriverError, ToolFailure) as error:
        print(f'{sys.argv[0]}: {error}', file=sys.stderr)
        return 2
    return 0 if report(campaign.counts, gpu, options.seed) else 1


if __name__ == '__main__':
    sys.exit(main())
