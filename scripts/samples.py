"""The samples and their launches, for the scripts that rewrite and run them."""
import argparse
import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SAMPLES = Path(__file__).resolve().parent.parent / 'samples'
# For tests: the validator must not hide a wrong rewrite, nor the cost model a small one.
EVERY_REWRITE = ['--no-verify', '--min-gain', '0']
TIMED_OUT = 124  # the exit status of `timeout`


@dataclass(frozen=True)
class Sample:
    launch: Path
    folder: Path = SAMPLES / 'cubins'

    @property
    def name(self) -> str:
        return self.launch.stem

    def cubin(self, sm: int = 90, variant: str = '') -> Path:
        return self.folder / f'{self.name}{variant}.sm_{sm}.cubin'

    def first_launch(self) -> dict[str, Any]:
        document = json.loads(self.launch.read_text())
        launch = dict(document.get('launches', [document])[0])
        return launch | {'block': [launch['block']] if isinstance(launch['block'], int) else launch['block']}

    def buffer_bytes(self) -> int:
        first = self.first_launch()
        return sum(buffer.get('count', 0) * int(buffer.get('buffer', 'u8').lstrip('uifb')) // 8
                   for buffer in first['args'] + first.get('allocations', []))

    def launch_options(self) -> list[str]:
        """The rewriter's options that describe this sample's launches."""
        first = self.first_launch()
        options = ['--block', 'x'.join(str(size) for size in first['block'])]
        if first.get('shared_bytes'):
            options += ['--dynamic-shared', str(first['shared_bytes'])]
        return options + ['--cooperative'] * first.get('cooperative', False)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument('names', nargs='*', help='samples to run (default: all)')
    parser.add_argument('--build', type=Path, default=Path('build'), help='the folder of the built programs')
    return parser


def find_samples(folders: list[str], names: list[str]) -> list[Sample]:
    found = {path.stem: Sample(path) for folder in folders
             for path in sorted(SAMPLES.glob(f'{folder}/*.json'))}
    unknown = [name for name in names if name not in found]
    if unknown:
        raise SystemExit(f'no such sample: {", ".join(unknown)}')
    return [found[name] for name in names or found]


def run(*command: str | Path, timeout: float = 120) -> tuple[int, str]:
    """The exit status, and both output streams."""
    # subprocess's own timeout would leave the command's children running, such as nvcc's.
    result = subprocess.run(['timeout', str(timeout), *command], stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True)
    if result.returncode == TIMED_OUT:
        return 1, f'{command[0]} did not finish in {timeout} s'
    return result.returncode, result.stdout.strip()


class ToolFailure(Exception):
    pass


def run_tool(*command: str | Path) -> str:
    """For a command that must succeed. Returns it as shell text."""
    status, output = run(*command)
    text = shlex.join(map(str, command))
    if status:
        raise ToolFailure(f'{text}: {output[:2000]}')
    return text
