"""Sums up the rows of all programs."""
from collections import Counter
from statistics import geometric_mean

from programs.trial import MODES, Row

FAILURES = ('different', 'error')


def longest_kernels(rows: list[Row]) -> list[Row]:
    """One for each program whose kernels all have a time, or that did not change."""
    programs: dict[str, list[Row]] = {}
    for row in rows:
        programs.setdefault(row.program, []).append(row)
    return [max(kernels, key=lambda row: row.original_ms or 0) for kernels in programs.values()
            if all(row.speed_up for row in kernels)]


def speed_ups(heading: str, rows: list[Row]) -> str:
    timed = [(row.speed_up, f'{row.program}, {row.kernel[:60]}') for row in rows if row.speed_up]
    if not timed:
        return f'  {heading}: none timed'
    (least, loser), (most, winner) = min(timed), max(timed)
    return (f'  {heading} ({len(timed)}): geometric mean {geometric_mean(gain for gain, _ in timed):.3f}x, '
            f'worst {least:.3f}x ({loser}), best {most:.3f}x ({winner})')


def summarise(rows: list[Row], programs: list[str]) -> list[str]:
    lines = [f'{row.program}, {row.mode}, {row.kernel[:60]}: {row.result} ({row.detail[:120]})'
             for row in rows if row.result not in ('same', 'unchanged')]
    for mode in MODES:
        checked = [row for row in rows if (row.stage, row.mode) == ('check', mode)]
        timed = [row for row in rows if (row.stage, row.mode) == ('time', mode)]
        longest = longest_kernels(timed)
        counts = Counter(row.result for row in checked).most_common()
        lines += [f'{mode}: kernels of {len({row.program for row in checked})} of {len(programs)} programs: '
                  + ', '.join(f'{count} {result}' for result, count in counts),
                  speed_ups("each program's longest kernel", longest),
                  speed_ups('changed kernels', [row for row in timed if row.result != 'unchanged'])]
        if untimed := sorted(set(programs) - {row.program for row in longest}):
            lines.append(f'  not timed: {" ".join(untimed)}')
    return lines
