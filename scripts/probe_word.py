#!/usr/bin/env python3
"""Shows what each bit of an instruction word does to NVIDIA's text.

  probe_word.py 50 5c10000000270100              flips each bit in turn
  probe_word.py 50 5c10000000270100 48:2 39:2+52 tries every value of these fields

Several words may be given, each followed by its fields.
"""
import argparse
import itertools
import re
from typing import Callable

from sass_oracle import add_oracle_options, disassemble
from sass_tables import opcode_of
from sass_words import layout_of

TOKEN = re.compile(r"\.?\w+|\S")
NEW_NUMBER = re.compile(r">(-?0x[0-9a-f]+|U?[RP](\d+|Z)|[-\d.e+]+)$")


def field_bits(field: str) -> list[int]:
    parts = [[int(number) for number in (part + ":1").split(":")] for part in field.split("+")]
    return [bit for start, length, *_ in parts for bit in range(start, start + length)]


def with_field(word: int, bits: list[int], value: int) -> int:
    for index, bit in enumerate(bits):
        word = word & ~(1 << bit) | (value >> index & 1) << bit
    return word


def change(before: str, after: str) -> str:
    """`old>new` for the part that differs, `new(N)` for an addition after N commas, `=` for no change."""
    if not after or after == before:
        return "=" if after else "illegal"
    if opcode_of(after) != opcode_of(before):
        return f"<{opcode_of(after)}>"
    old, new = TOKEN.findall(before), TOKEN.findall(after)
    while old and new and old[0] == new[0]:
        del old[0], new[0]
    position = "".join(TOKEN.findall(before)[:-len(old) or None]).count(",")
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "".join(old) + ">" * bool(old) + "".join(new) + (f"({position})" if position and not old else "")


def describe_flips(word: int, bits: int, text_of: Callable[[int], str]) -> str:
    """Runs of bits that change the same number, or nothing, are shown once, by their first bit."""
    changes = [(bit, change(text_of(word), text_of(word ^ 1 << bit))) for bit in range(bits)]
    runs = itertools.groupby(changes, lambda pair: NEW_NUMBER.sub("", pair[1]))
    groups = [list(run) for _, run in runs]
    return "  ".join(f"{run[0][0]}{f':{len(run)}' * (len(run) > 1)} {run[0][1]}" for run in groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_oracle_options(parser)
    parser.add_argument("sm", type=int)
    parser.add_argument("items", nargs="+", metavar="WORD|FIELD")
    options = parser.parse_args()
    layout = layout_of(options.sm)
    probes: list[tuple[int, list[str]]] = []
    for item in options.items:
        if re.fullmatch(r"(0x)?[0-9a-f]{8,}", item):
            probes.append((layout.with_control(int(item, 16)), []))
        else:
            probes[-1][1].append(item)

    def variants(word: int, field: str) -> list[int]:
        return [with_field(word, field_bits(field), value) for value in range(1 << len(field_bits(field)))]

    words = []
    for word, fields in probes:
        words += [word, *(variant for field in fields for variant in variants(word, field))]
        words += [] if fields else [word ^ 1 << bit for bit in range(layout.bits)]
    texts = {word: text for word, (_, text) in disassemble(options.nvdisasm, options.sm, words).items()}
    for word, fields in probes:
        print(f"{word & (1 << 8 * layout.word_bytes) - 1:016x}  {texts[word] or 'illegal'}")
        if not fields:
            print("   ", describe_flips(word, layout.bits, texts.__getitem__))
        for field in fields:
            changes = (change(texts[word], texts[variant]) for variant in variants(word, field))
            print(f"    {field}: ", "  ".join(f"{value} {text}" for value, text in enumerate(changes)))


if __name__ == "__main__":
    main()
