"""Records a program's launches, and stops the program once it has launched all its kernels."""
import json
import time
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

from programs.program import Program, run_until

INDEX = 'launches.json'
JOURNAL = 'journal.jsonl'  # see src/runtime/protocol.h
QUIET_SECONDS = 1  # to wait for other shapes of the same kernels
LIMIT_MIB = 6144

Launch = dict[str, Any]  # as in a launch file


@dataclass
class Capture:
    folder: Path
    launches: dict[str, list[Launch]]  # by kernel
    missed: dict[str, str]  # why kernels that the program launches, or may launch, have none
    timed_out: bool

    def launch_file(self, launches: list[Launch]) -> Path:
        path, document = self.folder / 'chosen.json', json.loads((self.folder / INDEX).read_text())
        path.write_text(json.dumps({**document, 'launches': launches}))
        return path

    def largest_launch(self, kernel: str) -> Launch:
        return max(self.launches[kernel], key=lambda launch: prod(launch['grid']) * prod(launch['block']))

    def launch_options(self, kernel: str) -> list[str]:
        """As a user would give them. A kernel that was missed gets the block size of the others."""
        own = self.launches.get(kernel, [])
        known = own or [launch for launches in self.launches.values() for launch in launches]
        options = ['--block', str(max((prod(launch['block']) for launch in known), default=256))]
        if shared_bytes := max((launch.get('shared_bytes', 0) for launch in own), default=0):
            options += ['--dynamic-shared', str(shared_bytes)]
        return options + ['--cooperative'] * any(launch.get('cooperative') for launch in own)


class JournalReader:
    def __init__(self, path: Path, kernels: set[str]) -> None:
        self.path, self.unseen = path, set(kernels)
        self.bytes_read, self.last_entry = 0, time.monotonic()

    def has_all_kernels(self) -> bool:
        try:
            with open(self.path, 'rb') as journal:
                journal.seek(self.bytes_read)
                *lines, _unfinished = journal.read().split(b'\n')
        except FileNotFoundError:
            return False
        for line in lines:
            entry = json.loads(line)
            if 'grid' in entry or 'skipped' in entry:
                self.unseen.discard(entry['kernel'])
            self.bytes_read, self.last_entry = self.bytes_read + len(line) + 1, time.monotonic()
        return not self.unseen and time.monotonic() > self.last_entry + QUIET_SECONDS


def capture(sassfix: Path, program: Program, kernels: dict[str, str], folder: Path,
            seconds: float) -> Capture:
    """`kernels` gives each kernel's demangled name, which `sassfix capture` uses in its messages."""
    log, journal = folder.with_suffix('.log'), JournalReader(folder / JOURNAL, set(kernels))
    status = run_until([sassfix, 'capture', '-o', folder, '--limit', str(LIMIT_MIB), '--', program.executable,
                        *program.arguments], program.executable.parent, log, seconds, journal.has_all_kernels)
    result, index = Capture(folder, {}, {}, status is None and bool(journal.unseen)), folder / INDEX
    for launch in json.loads(index.read_text())['launches'] if index.exists() else []:
        result.launches.setdefault(launch['kernel'], []).append(launch)
    messages = log.read_text(errors='replace').splitlines()
    for kernel in kernels.keys() - result.launches.keys():
        start = f'left out {kernels[kernel][:200]}: '
        if reasons := [message.partition(start)[2] for message in messages if start in message]:
            result.missed[kernel] = reasons[0]
        elif result.timed_out:
            result.missed[kernel] = f'it was not launched within {seconds} s'
        elif status != 0:
            result.missed[kernel] = f'the capture failed: {" ".join(messages[-2:])}'
    return result
