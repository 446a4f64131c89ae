"""Rewrites a program, and runs `sassfix verify` on the result."""
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from programs.capture import Capture, Launch
from samples import run, run_tool

Result = dict[str, Any]  # of one launch, as in the report of `sassfix verify`


@dataclass(frozen=True)
class Version:
    executable: Path
    changed: dict[str, str]  # the new code of each kernel that changed, as text


class Rewriter:
    def __init__(self, sassfix: Path, original: Path, folder: Path, seconds: float) -> None:
        self.sassfix, self.original, self.folder, self.seconds = sassfix, original, folder, seconds

    def rewrite(self, source: Path, output: Path, options: list[str]) -> list[dict[str, Any]]:
        report = self.folder / 'rewrite.json'
        run_tool(self.sassfix, source, '-o', output, '--report', report, '--quiet', *options)
        return list(json.loads(report.read_text())['kernels'])

    def kernels(self) -> dict[str, str]:
        """The demangled name of each."""
        report = self.rewrite(self.original, self.folder / 'unchanged', ['--passes', 'none'])
        return {kernel['name']: kernel['demangled'] or kernel['name'] for kernel in report}

    def version(self, executable: Path, report: list[dict[str, Any]]) -> Version:
        _, listing = run(self.sassfix, 'dis', '--edit', executable)
        code = dict(re.findall(r'^\.function ([^\n]+)\n(.*?)(?=^\.function |\Z)', listing, re.M | re.S))
        changed = [kernel['name'] for kernel in report if kernel['changed']]
        return Version(executable, {name: code[name] for name in changed})

    def plain(self, name: str, options: list[str]) -> Version:
        return self.version(self.folder / name, self.rewrite(self.original, self.folder / name, options))

    def with_blocks(self, name: str, options: list[str], capture: Capture) -> Version:
        """Each kernel has a hint of its own, and so a run of its own."""
        output, report = self.folder / name, []
        shutil.copy(self.original, output)
        for kernel in [*capture.launches, *capture.missed]:
            report += self.rewrite(output, output,
                                   ['--kernel', kernel, *capture.launch_options(kernel), *options])
        return self.version(output, report)

    def verify(self, other: Path, capture: Capture, launches: list[Launch], *options: str) -> list[Result]:
        """A kernel's fault ends the whole run, so after a run that gives no report each kernel runs alone."""
        kernels, report = sorted({launch['kernel'] for launch in launches}), self.folder / 'verify.json'
        if not kernels:
            return []
        report.unlink(missing_ok=True)
        only = ['--kernel', kernels[0]] * (len(kernels) == 1)
        status, text = run(self.sassfix, 'verify', self.original, other, '--on', 'gpu', '--report', report,
                           '--launch', capture.launch_file(launches), *only, *options, timeout=self.seconds)
        if report.exists():
            return [row for row in json.loads(report.read_text())['results'] if row['function'] in kernels]
        if len(kernels) > 1 and not text.endswith(f'did not finish in {self.seconds} s'):
            return [row for kernel in kernels for row in self.verify(
                other, capture, [launch for launch in launches if launch['kernel'] == kernel], *options)]
        return [{'function': kernel, 'verdict': 'error', 'detail': f'exit {status}: {text[-300:]}'}
                for kernel in kernels]
