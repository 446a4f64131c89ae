#!/usr/bin/env python3
"""Compares our text with nvdisasm's on the distinct words of cubins, or on mutants of them.

wrong: the texts differ. accepted: we decode a word that nvdisasm refuses. unknown: only nvdisasm
decodes it. round-trip: encoding its fields, or parsing its text, gives other bits.
Exits 1 on anything but unknown words.
"""
import argparse
import sys

from sass_oracle import add_oracle_options, disassemble_cached
from sass_tables import UNKNOWN, Findings, add_word_options, chosen_words, decode
from sass_words import layout_of

FAULTS = ("wrong", "accepted", "round-trip")


def compare(options: argparse.Namespace, sm: int, words: list[int]) -> bool:
    theirs = disassemble_cached(options.nvdisasm, sm, words, options.cache)
    ours = decode(options.tool, sm, ((word, offset) for word, (offset, _) in theirs.items()))
    findings = Findings()
    for (word, (_, text)), decoded in zip(theirs.items(), ours):
        bits = f"{word & (1 << 8 * layout_of(sm).word_bytes) - 1:016x}"
        if decoded.text == UNKNOWN:
            if text and "INVALID" not in text and "???" not in text:
                findings.add("unknown", text, f"{bits}  {text}")
        elif not text:
            findings.add("accepted", decoded.text, f"{bits}  {decoded.text}")
        elif text.replace(" ", "") != decoded.text.replace(" ", ""):
            findings.add("wrong", text, f"{bits}  {text}\n    {'ours':>{len(bits)}}  {decoded.text}")
        elif decoded.fault:
            findings.add("round-trip", text, f"{bits}  {text}  ({decoded.fault})")
    findings.show(FAULTS if options.hide_unknown else (*FAULTS, "unknown"), options.examples)
    counts = ", ".join(f"{findings.count(kind)} {kind}" for kind in (*FAULTS, "unknown"))
    print(f"sm_{sm}: {len(theirs)} words, {sum(each.text != UNKNOWN for each in ours)} decoded; {counts}")
    return not any(findings.count(kind) for kind in FAULTS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_oracle_options(parser)
    add_word_options(parser)
    parser.add_argument("--cache", metavar="DIR", help="keeps nvdisasm's answers")
    parser.add_argument("--hide-unknown", action="store_true", help="only count unknown words")
    options = parser.parse_args()
    sys.exit(not all([compare(options, sm, words) for sm, words in chosen_words(options)]))


if __name__ == "__main__":
    main()
