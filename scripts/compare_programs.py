"""Compares finished programs' kernels before and after a plain run and a --block run, and times them."""
import argparse
import dataclasses
import math
import os
import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs.program import Program, read_programs
from programs.summary import FAILURES, summarise
from programs.trial import Row, Trial
from samples import ToolFailure


class Survey:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch, self.start = options, scratch, time.monotonic()
        self.rows: list[Row] = []
        self.lock = threading.Lock()
        self.table = options.output / 'programs.tsv'
        self.table.write_text('\t'.join(field.name for field in dataclasses.fields(Row)) + '\n')

    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def record(self, rows: list[Row], trial: Trial | None = None) -> None:
        """At once, so that a run that is cut short still leaves its results."""
        if trial and any(row.result in FAILURES for row in rows):
            trial.keep(self.options.output / trial.program.name)
        with self.lock, open(self.table, 'a') as table:
            self.rows += rows
            for row in rows:
                print(*map(cell, dataclasses.astuple(row)), sep='\t', file=table)

    def check(self, program: Program) -> Trial | None:
        """Returns the trial if it still has to be timed."""
        folder = self.scratch / program.name
        try:
            if self.elapsed() > self.options.seconds:
                raise ToolFailure('there was no time left for it')
            trial = Trial(self.options, program, folder)
            if not trial.capture.launches and not trial.capture.missed:
                raise ToolFailure('it launches no kernel')
            self.record(trial.check(), trial)
            if trial.needs_timing():
                return trial
            self.record(trial.time())
        except (ToolFailure, OSError) as failure:
            self.record([Row(program.name, 'check', '*', '*', 'error', detail=str(failure))])
        shutil.rmtree(folder, ignore_errors=True)
        return None

    def run(self, programs: list[Program]) -> None:
        with ThreadPoolExecutor(self.options.jobs) as pool:
            trials = [trial for trial in pool.map(self.check, programs) if trial]
        print(f'Checked in {self.elapsed():.0f} s; {len(trials)} programs to time', flush=True)
        for trial in trials:
            if self.elapsed() < self.options.seconds:
                self.record(trial.time(), trial)


def cell(value: str | float | None) -> str:
    return f'{value:.5g}' if isinstance(value, float) else ' '.join(str(value or '').split())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('list', type=Path, help='a line for each program: name, executable, arguments')
    parser.add_argument('names', nargs='*', help='programs to run (default: all)')
    parser.add_argument('--build', type=Path, default=Path('build'), help='the folder that holds sassfix')
    parser.add_argument('--output', type=Path, default=Path('build/programs'),
                        help='for programs.tsv, and the files of programs that fail')
    parser.add_argument('--jobs', type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument('--limit', type=int, default=60, help='seconds for one run of a program or verify')
    parser.add_argument('--seconds', type=float, default=math.inf, help='start no program after this long')
    options = parser.parse_args()
    options.build = options.build.absolute()
    try:
        programs = read_programs(options.list)
        options.output.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if unknown := set(options.names) - {program.name for program in programs}:
        parser.error(f'no such program: {", ".join(sorted(unknown))}')
    programs = [program for program in programs if program.name in options.names or not options.names]
    with tempfile.TemporaryDirectory() as scratch:
        survey = Survey(options, Path(scratch))
        survey.run(programs)
    print(*summarise(survey.rows, [program.name for program in programs]), sep='\n')
    return 1 if any(row.result in FAILURES for row in survey.rows) else 0


if __name__ == '__main__':
    sys.exit(main())
