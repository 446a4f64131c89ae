"""Writes one kernel's statements from templates.

In a template, `a,b,c` in backticks stands for one of those words, and each placeholder is drawn afresh:

    $v  a variable      $e  an expression     $x  a short expression     $k  a constant
    $c  a condition     $s  a shift count     $i  a number that differs little between threads, if at all
"""
import random
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar('Item')

# All have the type u32, and are defined for any operands. Each @ is an operand.
OPERATIONS = [
    '(@ `+,-,^,&,|,*` @)', '(@ `+,^` @)', '(@ `&,|,+,*` $k)', '(@ & $k)', '(@ `<<,>>` $s)', '(@ >> $s)',
    '(@ `<<,>>` (@ & 31))', '(u32)((i32)@ >> $s)', '(u32)(`u8,i8,u16,i16`)@',
    '(u32)(`u8,i8,u16,i16`)(@ >> `8,16,24`)', '($c ? @ : @)', '`min,max`(@, @)',
    '(u32)`min,max`((i32)@, (i32)@)', '__byte_perm(@, @, `0x5410,0x7632,0x0123,0x6420,0x3214,0x4440`)',
    '__funnelshift_`l,r,lc,rc`(@, @, `$s,$v`)', '(u32)`__popc,__clz,__ffs,__brev,~`(@)',
    '`__umulhi,__umul24,__uhadd,__vadd4,__vavgu4,__vabsdiffu4,__vminu2,__vsub2`(@, @)',
    '(@ `/,%` `3u,6u,10u,255u,641u`)', '(@ & 0xffffu | @ << 16)', '(@ & 0xff00ff00u | @ & 0xff00ffu)',
    'primes[@ & 7]',
]
CONDITIONS = ['($v >> $s & 1)', '($v < $v)', '((i32)$v >= 0)', '((u8)$v < `40,128,200`)', '($v % 3 == 0)',
              '(thread & `1,4,32`)', '($i > `1,2,4`)', '($v & 1 `&&,||` (i16)$v > 0)']
MASKS = [0xff, 0xff00, 0xff0000, 0xffff, 0xffff0000, 0xffffff00, 0x00ff00ff, 0x80808080, 0x7fffffff, 1, 7]
LEAST_SM = 35  # for funnel shifts and 64-bit atomics


@dataclass(frozen=True)
class Array:
    name: str
    type: str
    length: int
    is_table: bool  # never written by index, so that it may be read from its source


@dataclass(frozen=True)
class Statement:
    write: Callable[['Writer'], None]
    least_sm: int = LEAST_SM
    collective: bool = False  # every thread of the grid must reach it
    nests: bool = False


class Writer:
    def __init__(self, chance: random.Random, sm: int, variables: int, menu: list[Statement]) -> None:
        self.chance, self.sm, self.variables, self.menu = chance, sm, variables, menu
        self.lines: list[str] = []
        self.arrays: list[Array] = []
        self.counters: list[str] = []  # of the loops around this point
        self.depth = 0
        self.converged = True
        self.needs: set[str] = set()  # of 'whole warps', 'scratch', 'cluster' and 'surfaces'

    def pick(self, items: Sequence[Item]) -> Item:
        return self.chance.choice(items)

    def sometimes(self, share: float) -> bool:
        return self.chance.random() < share

    def variable(self) -> str:
        return f'v{self.chance.randrange(self.variables)}'

    def constant(self) -> str:
        return f'{self.pick([*MASKS, *(self.chance.getrandbits(width) for width in (4, 8, 16, 32, 32))]):#x}u'

    def expression(self, depth: int) -> str:
        if depth == 0:
            rare = ['$k', '$i', 'id', 'tables.u32s[`0,3,9,15`]', '(u32)tables.`u8s,u16s`[`0,1,6,13`]']
            return self.expand('$v' if self.sometimes(0.75) else self.pick(rare))
        operation = self.expand(self.pick(OPERATIONS))
        return re.sub('@', lambda _: self.expression(self.chance.randrange(depth)), operation)

    def index(self, length: int) -> str:
        """An index below `length`, bounded in one of the ways that programs do it."""
        mask = (1 << length.bit_length() - 1) - 1
        low, high = sorted(self.chance.randrange(length) for _ in range(2))
        return self.expand(self.pick([
            f'$x % {length}', f'$i % {length}', f'$v >> $s & {mask}', f'$v & {mask}',
            f'{length - 1} - ($x & {mask})', f'min($v >> 27, {length - 1}u)', f'__umulhi($v, {length})',
            f'max({low}, min((i32)$v >> 26, {high}))', f'$c ? {low} : {high}', f'{high}',
            f'(threadIdx.`x,x,y` * `1,5` + {low}) % {length}']))

    def expand(self, template: str) -> str:
        draw: dict[str, Callable[[], str]] = {
            'v': self.variable,
            'k': self.constant,
            'e': lambda: self.expression(3),
            'x': lambda: self.expression(self.chance.randrange(2)),
            'c': lambda: self.expand(self.pick(CONDITIONS)),
            's': lambda: str(self.pick([8, 16, 24, self.chance.randrange(32), self.chance.randrange(32)])),
            'i': lambda: self.pick(['trips', 'blockIdx.x', 'threadIdx.y', *self.counters * 2]),
        }
        chosen = re.sub('`(.*?)`', lambda match: self.pick(str(match[1]).split(',')), template)
        return re.sub(r'\$(\w)', lambda match: draw[match[1]](), chosen)

    def write(self, *templates: str) -> None:
        self.lines += ['    ' * (self.depth + 1) + self.expand(template) for template in templates]

    def write_one_of(self, templates: Sequence[str]) -> None:
        self.write(self.pick(templates))

    @contextmanager
    def block(self, head: str = '', diverges: bool = False) -> Iterator[None]:
        converged = self.converged
        self.write(f'{head} {{'.lstrip())
        self.depth += 1
        self.converged &= not diverges
        yield
        self.converged = converged
        self.depth -= 1
        self.write('}')

    @contextmanager
    def loop(self, count: str, diverges: bool = False, unroll: str = '`1,1,2,4`') -> Iterator[str]:
        """Yields the counter's name."""
        name = f'i{self.depth}'
        self.write(f'#pragma unroll {unroll}')
        head = f'for (u32 {name} = 0, {name}_end = {count}; {name} < {name}_end; {name}++)'
        with self.block(head, diverges):
            self.counters.append(name)
            yield name
            self.counters.pop()

    def statements(self, count: int) -> None:
        allowed = [statement for statement in self.menu if (self.converged or not statement.collective)
                   and (self.depth < 3 or not statement.nests)]
        for _ in range(count):
            self.pick(allowed).write(self)
