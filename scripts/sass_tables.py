"""What our tables say about words, and the choice of words to ask about."""
import argparse
import random
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from typing import Iterable, Iterator, Sequence

from sass_oracle import Roles
from sass_words import Layout, distinct_words, layout_of

UNKNOWN = "UNKNOWN"
REUSE_FLAGS = 17  # their place in the control field
NUMBER = re.compile(r"(?<=\bR)\d+|(?<=\bP)\d|(?<=\bU[RP])\d+|-?0x[0-9a-f]+|(?<= )-?\d[\d.e+-]*")
OPCODE = re.compile(r"(?:@\S+ )?(\w*)")


@dataclass(frozen=True)
class Decoded:
    text: str
    unit: str
    read_list: str
    write_list: str
    fault: str  # the round trip that failed, if one did

    def roles(self) -> Roles:
        return Roles(frozenset(self.read_list.split()), frozenset(self.write_list.split()))


def opcode_of(text: str) -> str:
    match = OPCODE.match(text)
    return match[1] if match else ""


def decode(tool: str, sm: int, placed_words: Iterable[tuple[int, int]]) -> list[Decoded]:
    """Runs tests/conformance/decode_words.c on (word, offset) pairs."""
    lines = "".join(f"{word:032x} {offset:x}\n" for word, offset in placed_words)
    output = subprocess.run([tool, str(sm)], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    return [Decoded(*line.split("\t")) for line in output.stdout.splitlines()]


def add_word_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="CUBIN|SM:FILE",
                        help="cubins, or files with a hexadecimal word at the start of each line")
    parser.add_argument("--tool", default="build/tests/conformance/decode_words")
    parser.add_argument("--as-sm", type=int, help="read the words as this architecture's")
    parser.add_argument("--per-shape", type=int, metavar="N",
                        help="keep N words of each shape (our text less its numbers), and unknown ones")
    parser.add_argument("--only", metavar="REGEX", help="keep the words whose text, by our tables, matches")
    parser.add_argument("--mutate", type=int, default=0, metavar="N",
                        help="use N mutants of each opcode instead")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--examples", type=int, default=3, metavar="N", help="shown for each opcode")


def select(options: argparse.Namespace, sm: int, words: list[int], generator: random.Random) -> list[int]:
    if not options.per_shape and not options.only:
        return words
    shapes: dict[str, list[int]] = defaultdict(list)
    for word, decoded in zip(words, decode(options.tool, sm, ((word, 0) for word in words))):
        if re.search(options.only or "", decoded.text):
            shapes[NUMBER.sub("", decoded.text)].append(word)
    for shape, alike in shapes.items():
        if options.per_shape and shape != UNKNOWN and len(alike) > options.per_shape:
            shapes[shape] = generator.sample(alike, options.per_shape)
    return [word for alike in shapes.values() for word in alike]


def mutant(word: int, layout: Layout, generator: random.Random) -> int:
    """Flips a few bits, or clears or fills a run of them, which is how RZ, PT and zero offsets arise."""
    bits = layout.bits
    word = layout.with_control(word & (1 << bits) - 1)  # barriers would be illegal on some other opcodes
    if layout.bundle and layout.control_start:
        word |= generator.randrange(8) << bits + REUSE_FLAGS
    if generator.random() < 0.25:
        run = (1 << generator.choice((3, 6, 8, 16, 24))) - 1 << generator.randrange(bits) & (1 << bits) - 1
        return generator.choice((word | run, word & ~run))
    for _ in range(generator.choice((1, 1, 2, 3))):
        word ^= 1 << generator.randrange(bits)
    return word


def mutants(options: argparse.Namespace, sm: int, words: list[int], generator: random.Random) -> list[int]:
    """A random walk from each opcode's words that goes on only from words that we know."""
    rounds, layout = 8, layout_of(sm)
    parents: dict[str, list[int]] = defaultdict(list)
    found: list[int] = []
    for _ in range(rounds):
        fresh: dict[str, list[int]] = defaultdict(list)
        for word, decoded in zip(words, decode(options.tool, sm, ((word, 0) for word in words))):
            if decoded.text != UNKNOWN and re.search(options.only or "", decoded.text):
                fresh[opcode_of(decoded.text)].append(word)
        for opcode, alike in fresh.items():
            parents[opcode] += generator.sample(alike, min(len(alike), options.mutate // rounds + 1))
        words = [mutant(parent, layout, generator) for alike in parents.values()
                 for parent in generator.choices(alike, k=options.mutate // rounds + 1)]
        found += words
    return sorted(set(found))


def chosen_words(options: argparse.Namespace) -> Iterator[tuple[int, list[int]]]:
    """Each architecture among the inputs, with the words that the options choose."""
    lists = [match for path in options.inputs if (match := re.fullmatch(r"(\d+):(.+)", path))]
    cubins = sorted(set(options.inputs) - {match[0] for match in lists})
    found = {sm: sorted(counts) for sm, counts in distinct_words(cubins).items()}
    for match in lists:
        with open(match[2]) as file:
            listed = (layout_of(int(match[1])).with_control(int(line.split()[0], 16)) for line in file)
            found.setdefault(int(match[1]), []).extend(listed)
    for sm, words in found.items():
        sm = options.as_sm or sm
        generator = random.Random(options.seed)
        words = select(options, sm, words, generator)
        yield sm, mutants(options, sm, words, generator) if options.mutate else words


class Findings:
    """Disagreements, grouped by kind and opcode."""

    def __init__(self) -> None:
        self.groups: dict[tuple[str, str], list[str]] = defaultdict(list)

    def add(self, kind: str, text: str, detail: str) -> None:
        self.groups[kind, opcode_of(text)].append(detail)

    def count(self, kind: str) -> int:
        return sum(len(details) for (each, _), details in self.groups.items() if each == kind)

    def show(self, kinds: Sequence[str], examples: int) -> None:
        for (kind, opcode), details in sorted(self.groups.items()):
            if kind in kinds:
                print(f"{kind} {opcode}: {len(details)}")
                for detail in details[::-(-len(details) // examples)] if examples else []:
                    print("   ", detail)
