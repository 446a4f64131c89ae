"""The random CUDA generator, and the verdicts of its harness on a GPU that is made up."""
import os
import re
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from math import prod
from pathlib import Path

from random_cuda import builds
from random_cuda.comparison import Comparison
from random_cuda.device import Outcome, Run
from random_cuda.generator import Kernel, generate, source_file
from random_cuda.launches import LAUNCHES
from random_cuda.stalls import raise_stalls
from random_cuda.worker import Crash
from samples import SAMPLES, run

SASSFIX = Path(os.environ['SASSFIX'])
CUBIN = SAMPLES / 'cubins/hist16.sm_90.cubin'
KERNEL = Kernel('hist16', '', max_threads=1024, whole_warps=False, dynamic_shared=False, surfaces=False)


def kernels(sm: int) -> list[Kernel]:
    return [kernel for seed in range(1, 13) for kernel in generate(seed, sm)]


class Generator(unittest.TestCase):
    def test_a_seed_gives_the_same_source_in_any_process(self) -> None:
        script = 'from random_cuda.generator import *; print(source_file(generate(7, 90)), end="")'
        for hash_seed in '12':
            text = subprocess.check_output([sys.executable, '-c', script], text=True,
                                           env={**os.environ, 'PYTHONHASHSEED': hash_seed})
            self.assertEqual(text, source_file(generate(7, 90)))
        self.assertNotEqual(source_file(generate(7, 90)).replace('random_7', 'random_8'),
                            source_file(generate(8, 90)))

    def test_features_follow_the_architecture(self) -> None:
        newest, oldest = (''.join(kernel.source for kernel in kernels(sm)) for sm in (90, 75))
        for feature in ('__half2', 'as<double>', 'tex2D', 'surf3Dwrite', '__shfl', '__match_any', 'atomicAdd',
                        'horner', 'v55', 'extern __shared__', 'mma.sync'):
            self.assertIn(feature, oldest)
        for feature in ('__cluster_map_shared_rank', 'cluster_arrive', 'elected', '__reduce_', 'bfloat16'):
            self.assertIn(feature, newest)
            self.assertNotIn(feature, oldest)

    def test_templates_are_filled_in(self) -> None:
        for kernel in kernels(90):
            self.assertNotRegex(kernel.source, '[$`@]')
            for opening, closing in zip('([{', ')]}'):
                self.assertEqual(kernel.source.count(opening), kernel.source.count(closing))

    def test_no_thread_leaves_while_others_wait_for_it(self) -> None:
        for kernel in kernels(90):
            if 'return;' in kernel.source:
                self.assertNotRegex(kernel.source, 'sync|cluster')

    def test_every_kernel_runs_inside_and_outside_the_hint(self) -> None:
        for kernel in kernels(90):
            sizes = {prod(launch.block) for launch in LAUNCHES if launch.suits(kernel)}
            self.assertLessEqual({32, 128}, sizes)
            self.assertEqual(max(sizes), kernel.max_threads)
            if 'ALL_LANES,' in kernel.source:
                self.assertTrue(all(size % 32 == 0 for size in sizes))


class Harness(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.original = Path(scratch.name) / 'original.cubin'
        self.original.write_bytes(CUBIN.read_bytes())

    def faults(self, gpu: Callable[[Run], Outcome]) -> dict[str, str]:
        class Runner:
            def run(self, kernel: Kernel, runs: list[Run]) -> list[Outcome]:
                return list(map(gpu, runs))

        rewrites = [builds.rewrite(SASSFIX, self.original, mode, [KERNEL])
                    for mode in builds.MODES if mode.name in ('plain', 'block')]
        return Comparison(Runner(), KERNEL, self.original).faults(rewrites)

    def test_agreement(self) -> None:
        self.assertEqual(self.faults(lambda run: run.launch.trips), {})

    def test_timing_fault(self) -> None:
        faults = self.faults(lambda run: run.cubin.name == 'block.cubin' and run.launch.name == 'one warp')
        self.assertEqual(faults, {'block': "differs in 'one warp'; raising every stall to 11 cures it"})

    def test_wrong_computation(self) -> None:
        faults = self.faults(lambda run: run.cubin.name.startswith('plain'))
        self.assertEqual(list(faults), ['plain'])
        self.assertIn('does not cure it', faults['plain'])

    def test_difference_that_shows_once(self) -> None:
        answers = iter([1])
        faults = self.faults(lambda run: next(answers, 0) if run.cubin.name == 'plain.cubin' else 0)
        self.assertIn('but not in 8 more runs', faults['plain'])

    def test_refusal_counts_only_if_the_original_runs(self) -> None:
        faults = self.faults(lambda run: 'no' if run.launch.name == 'largest block' or (
            run.cubin.name == 'block.cubin' and run.launch.name == 'just past the hint') else 0)
        self.assertEqual(faults, {'block': "is refused, no, in 'just past the hint'"})
        self.assertIn('always refused', self.faults(lambda run: 'no')['original'])

    def test_crash_is_traced_to_its_mode(self) -> None:
        def gpu(run: Run) -> Outcome:
            if run.cubin.name.startswith('block') and 'stall15' not in run.cubin.name:
                raise Crash('illegal address')
            return 0
        self.assertEqual(self.faults(gpu),
                         {'block': 'fails: illegal address; raising every stall to 15 cures it'})

    def test_original_that_varies(self) -> None:
        answers = iter(range(10000))
        self.assertEqual(list(self.faults(lambda run: next(answers))), ['original'])

    def test_raised_stalls_change_nothing_else(self) -> None:
        for stall in (11, 15):
            self.original.write_bytes(raise_stalls(CUBIN.read_bytes(), stall))
            before, after = (run(SASSFIX, 'dis', '--edit', path)[1] for path in (CUBIN, self.original))
            timing = re.compile(r'\[s=(\d+)( y)?')
            self.assertEqual(timing.sub('', before).split(), timing.sub('', after).split())
            codes = timing.findall(after)
            self.assertGreaterEqual(min(int(cycles) for cycles, _ in codes), 11)
            self.assertIn(str(stall), dict(codes))
            self.assertTrue(all(yields for cycles, yields in codes if int(cycles) > 11))

    def test_modes_and_passes_are_those_of_sassfix(self) -> None:
        rewrites = builds.rewrite_in_every_mode(SASSFIX, self.original, [KERNEL])
        acted = {name for rewrite in rewrites for name in rewrite.passes.get(KERNEL.name, ())}
        self.assertLessEqual({'shared', 'arrays'}, acted)
        plan = (SAMPLES.parent / 'src/rewriter/plan/pass_list.h').read_text()
        self.assertCountEqual(builds.PASSES, re.findall(r'PASS\(\w+, "(\w+)",', plan))
