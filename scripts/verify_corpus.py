"""Rewrites cubins, validates every changed function in the emulator, and counts the verdicts."""
import argparse
import json
import os
import shlex
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from samples import run

LEAST_CONCLUSIVE = 0.9
COLUMNS = {'same': 'Same', 'undecided': 'Undecided', 'different': 'Different', 'count': 'Edits',
           'exercised': 'Exercised', 'on_forced_paths': 'On forced paths', 'as_regions': 'As regions'}


def verify(options: argparse.Namespace, cubin: Path) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        output, report = Path(folder, 'out'), Path(folder, 'report.json')
        status, text = run(options.sassfix, cubin, '-o', output, *shlex.split(options.rewrite), timeout=3600)
        if status == 0:
            status, text = run(options.sassfix, 'verify', cubin, output, '--report', report, timeout=3600)
        if not report.exists():
            raise SystemExit(f'{cubin}: exit {status}: {text[-500:]}')
        return list(json.loads(report.read_text())['results'])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('cubins', nargs='+', type=Path)
    parser.add_argument('--sassfix', type=Path, default=Path('build/sassfix'))
    parser.add_argument('--rewrite', default='', help="the rewriter's options, as in --rewrite='--block 128'")
    parser.add_argument('--jobs', type=int, default=os.cpu_count())
    options = parser.parse_args()
    tallies: dict[int, Counter[str]] = defaultdict(Counter)
    with ThreadPoolExecutor(options.jobs) as pool:
        reports = pool.map(lambda path: verify(options, path), options.cubins)
        for cubin, results in zip(options.cubins, reports):
            for result in results:
                tallies[result['sm']].update({result['verdict']: 1, **result.get('edits', {})})
                if result['verdict'] != 'same':
                    print(result['verdict'], cubin, result['function'], result['detail'], sep=': ',
                          flush=True)
    total: Counter[str] = sum(tallies.values(), Counter())
    print('| Architecture | ' + ' | '.join(COLUMNS.values()) + ' |')
    print('|---' + '|--:' * len(COLUMNS) + '|')
    for name, tally in [*((f'sm_{sm}', tallies[sm]) for sm in sorted(tallies)), ('All', total)]:
        print(f'| {name} | ' + ' | '.join(f'{tally[column]:,}' for column in COLUMNS) + ' |')
    conclusive = total['same'] / max(1, total['same'] + total['undecided'] + total['different'])
    print(f'{conclusive:.1%} are conclusive')
    return 1 if total['different'] or conclusive < LEAST_CONCLUSIVE else 0


if __name__ == '__main__':
    sys.exit(main())
