"""The list of programs, and running one within a time limit."""
import contextlib
import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.05
SECONDS_TO_STOP = 5


@dataclass(frozen=True)
class Program:
    name: str
    executable: Path
    arguments: tuple[str, ...]


def read_programs(path: Path) -> list[Program]:
    """Each line is a name, an executable relative to the list, and its arguments, quoted as for a shell."""
    programs: dict[str, Program] = {}
    for number, line in enumerate(path.read_text().splitlines(), 1):
        words = shlex.split(line, comments=True)
        if not words:
            continue
        if len(words) < 2 or not re.fullmatch(r'\w[\w.+-]*', words[0]) or words[0] in programs:
            raise ValueError(f'{path}:{number}: a line needs a plain name of its own, then an executable')
        programs[words[0]] = Program(words[0], (path.parent / words[1]).absolute(), tuple(words[2:]))
    return list(programs.values())


def signal_all(process: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def run_until(command: list[str | Path], folder: Path, log: Path, seconds: float,
              has_done_enough: Callable[[], bool] = lambda: False) -> int | None:
    """Returns the exit status, or None if it had to be stopped. `sassfix capture` outlives the interrupt
    that stops its program, and keeps what it has recorded."""
    deadline = time.monotonic() + seconds
    with open(log, 'wb') as output:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output,
                                   stderr=output, start_new_session=True)
    with process:
        while process.poll() is None and time.monotonic() < deadline and not has_done_enough():
            time.sleep(POLL_SECONDS)
        if process.poll() is not None:
            return process.returncode
        signal_all(process, signal.SIGINT)
        try:
            process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            signal_all(process, signal.SIGKILL)
    return None


def own_check(program: Program, executable: Path, log: Path, seconds: float) -> str:
    """What the program itself says of its results, when this executable stands in for it."""
    status = run_until([executable, *program.arguments], program.executable.parent, log, seconds)
    words = set(re.findall(r'\b(PASS|FAIL)(?:ED)?\b', log.read_text(errors='replace').upper()))
    if status or 'FAIL' in words:
        return 'fails'
    if status is None:
        return 'does not finish'
    return 'passes' if words else 'says nothing'
