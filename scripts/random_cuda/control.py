"""Branches, loops and calls."""
from random_cuda.writer import Statement, Writer


def branch(w: Writer) -> None:
    diverges = w.sometimes(0.7)
    with w.block('if ($c)' if diverges else 'if (trips > `1,2,4`)', diverges):
        w.statements(w.pick([1, 1, 2, 3]))
    if w.sometimes(0.4):
        with w.block('else', diverges):
            w.statements(w.pick([1, 2]))


def uniform_loop(w: Writer) -> None:
    with w.loop('`trips,trips,3`'):
        w.statements(w.pick([1, 2, 3]))


def divergent_loop(w: Writer) -> None:
    with w.loop('$v % 5', diverges=True):
        w.statements(1)
        if w.sometimes(0.5):
            w.write('if ($c) `break,continue`;')
            w.statements(1)


def switch(w: Writer) -> None:
    with w.block('switch (`$v,$v,$i` % 8)', diverges=True):
        for case in range(w.pick([3, 5, 8])):
            w.write(f'case {case}: $v `+,^`= $x;`, break;, break;`')


def early_exit(w: Writer) -> None:
    """The others would wait for this thread at a collective statement."""
    if not any(statement.collective for statement in w.menu):
        w.write('if ($v % 11 == 0) { out[id * 8 + 7] = $x; return; }')


def call(w: Writer) -> None:
    w.write_one_of([
        '$v += `swap_bytes,tally`($x, $v);',
        '{ u32 quotient, rest = $v; divide($v, $x, &quotient, &rest); $v ^= quotient + rest; }',
        '$v += bits(reweigh(as<Record>($v), $x));',
    ])


STATEMENTS = [Statement(branch, nests=True), Statement(uniform_loop, nests=True),
              Statement(divergent_loop, nests=True), Statement(switch), Statement(early_exit),
              Statement(call)]
