"""Times each workload as compiled, rewritten in each mode and fixed in the source, in one run on a GPU."""
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import geometric_mean

from bench_chart import draw_chart
from samples import Sample, argument_parser, find_samples, run

MODES = {'plain': 'Plain run', 'block': '`--block`', 'tuned': 'Tuned', 'twin': 'Twin',
         'reallocated': 'Allocated anew'}
GROUPS = {'workloads': 'Workload', 'further': 'Further kernel', 'reported': 'Reported fault'}
SpeedUps = dict[str, dict[str, float]]  # by workload, then by mode


def run_or_stop(*command: str | Path) -> str:
    status, text = run(*command, timeout=600)
    if status:
        raise SystemExit(text)
    return text


def build_versions(options: Namespace, sample: Sample, folder: Path) -> dict[str, Path]:
    sassfix, original = options.build / 'sassfix', sample.cubin()
    commands: dict[str, list[str | Path]] = {
        'plain': [original],
        'block': [original, *sample.launch_options()],
        'tuned': ['tune', original, '--launch', sample.launch],
        'reallocated': [original, '--reallocate', 'keep', '--passes', 'none', '--no-verify'],
    }
    versions = {'original': original}
    for mode in options.modes:
        path = sample.cubin(variant='.twin') if mode == 'twin' else folder / f'{sample.name}.{mode}.cubin'
        if mode in commands:
            run_or_stop(sassfix, *commands[mode], '-o', path)
        if path.exists():
            versions[mode] = path
    return versions


def mean(speed_ups: SpeedUps, mode: str) -> float:
    """A twin that is missing or slower counts as 1.0, since nobody would ship it."""
    floor = 1.0 if mode == 'twin' else 0.0
    return geometric_mean(max(floor, row.get(mode, 1.0)) for row in speed_ups.values())


def table(heading: str, modes: list[str], original_ms: dict[str, float], speed_ups: SpeedUps) -> list[str]:
    rows = [[heading, 'Original, ms', *(MODES[mode] for mode in modes)],
            ['---', *['--:'] * (len(modes) + 1)]]
    for name, row in speed_ups.items():
        rows.append([name, f'{original_ms[name]:.3f}', *(f'{row[m]:.2f}' if m in row else '' for m in modes)])
    rows.append(['**Geometric mean**', '', *(f'**{mean(speed_ups, mode):.2f}**' for mode in modes)])
    if 'twin' in modes:
        shares = (mean(speed_ups, mode) / mean(speed_ups, 'twin') for mode in modes)
        rows.append(["Share of the twins' mean", '', *(f'{share:.0%}' for share in shares)])
    return ['| ' + ' | '.join(row) + ' |' for row in rows]


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument('--output', type=Path, default=Path('build/bench'),
                        help='for bench.md and bench.svg')
    parser.add_argument('--modes', nargs='+', choices=MODES, default=list(MODES)[:-1])
    options = parser.parse_args()
    samples = find_samples(list(GROUPS), options.names)
    with tempfile.TemporaryDirectory() as folder:
        versions = {sample: build_versions(options, sample, Path(folder)) for sample in samples}
        groups = [part for sample in samples
                  for part in (Path('--'), sample.launch, *versions[sample].values())]
        device, *lines = run_or_stop(options.build / 'tests/gpu/time_versions', *groups[1:]).splitlines()
    measured = {Path(path): (float(ms), float(spread), verdict)
                for path, ms, spread, verdict in (line.split('\t') for line in lines)}
    original_ms = {sample.name: measured[sample.cubin()][0] for sample in samples}
    speed_ups = {sample.name: {mode: original_ms[sample.name] / measured[path][0]
                               for mode, path in paths.items()}
                 for sample, paths in versions.items()}
    wrong = [f'**{path.name} differs:** {verdict}' for path, (_, _, verdict) in measured.items()
             if verdict != 'same']
    spread = max(spread for _, spread, _ in measured.values())
    lines = [f'Speed-ups on an {device}: medians of interleaved runs, whose spread is at most {spread:.1%}.',
             *(wrong or ['All results are bit-identical.']), '']
    for group, heading in GROUPS.items():
        rows = {sample.name: speed_ups[sample.name] for sample in samples
                if sample.launch.parent.name == group}
        modes = [mode for mode in options.modes if any(mode in row for row in rows.values())]
        lines += [*table(heading, modes, original_ms, rows), ''] if rows else []
    text = '\n'.join(lines)
    print(text, end='')
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / 'bench.md').write_text(text)
    labels = {mode: MODES[mode].strip('`') for mode in options.modes}
    (options.output / 'bench.svg').write_text(draw_chart(f'Speed-up on an {device}', labels, speed_ups))
    return 1 if wrong else 0


if __name__ == '__main__':
    sys.exit(main())
