"""What NVIDIA's disassembler says about words: their text, and the registers that they access."""
import argparse
import functools
import os
import re
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from typing import Callable, Iterator, Optional, Sequence

from sass_words import Layout, cubin_sm, layout_of, text_sections

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/ +\{? *(.*?) *(?:[;}]|\(\*|/\*|//|$)(?<!\d\})", re.M)
FAULT_ADDRESS = re.compile(r"at address 0x([0-9a-f]+)")
FILE_PREFIXES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
KERNEL_SYMBOL = rb"\x12\x10.."  # st_info, st_other and st_shndx, which precede the value and the size
BATCH = 20000
# Kepler's charts omit reads of what was never written, so a MOV, ISETP or IADD first writes everything.
KEPLER_DEFINITIONS = [*(0xe4c03c007f9c0002 | number << 2 for number in range(255)),
                      *(0x5b1900002f9ca01e | number << 5 for number in range(7)), 0x60840000281c2012]


@dataclass(frozen=True)
class Roles:
    reads: frozenset[str]
    writes: frozenset[str]


def add_oracle_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nvdisasm", default=os.environ.get("NVDISASM", "nvdisasm"),
                        help="the disassembler to ask (default: $NVDISASM)")


def parse_listing(listing: str) -> Iterator[tuple[int, str]]:
    """Offsets and texts, without the braces that mark paired instructions."""
    for match in INSTRUCTION.finditer(listing):
        yield int(match[1], 16), " ".join(match[2].split())


def run_surviving(layout: Layout, words: Sequence[int],
                  run: Callable[[list[int]], subprocess.CompletedProcess[str]]) -> Iterator[tuple[int, str]]:
    """Listings that cover the words, each with the index of its first word.

    One illegal word makes nvdisasm list nothing. Words that it blames become NOPs, and when it blames
    none the batch is split.
    """
    pending = [(0, list(words))]
    while pending:
        first, batch = pending.pop()
        result = run(batch)
        blamed = {int(address, 16) for address in FAULT_ADDRESS.findall(result.stderr)}
        mended = [layout.nop if layout.offset(i) in blamed else word for i, word in enumerate(batch)]
        if result.returncode == 0:
            yield first, result.stdout
        elif mended != batch:
            pending.append((first, mended))
        elif len(batch) > 1:
            half = len(batch) // 2
            pending += [(first, batch[:half]), (first + half, batch[half:])]


def run_on_bytes(command: list[str], contents: bytes) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(contents)
        file.flush()
        return subprocess.run([*command, file.name], capture_output=True, text=True, errors="replace")


def is_stand_in(layout: Layout, word: int, text: str) -> bool:
    return text == "NOP" and (word ^ layout.nop) & (1 << layout.bits) - 1 != 0


@functools.cache
def raw_command(nvdisasm: str, sm: int) -> list[str]:
    """Prefers the variant with every instruction, such as SM90a, where this release knows it."""
    layout = layout_of(sm)
    for name in (f"SM{sm}a", f"SM{sm}"):
        command = [nvdisasm, "--no-dataflow", "--binary", name]
        if run_on_bytes(command, layout.pack([layout.nop])).returncode == 0:
            return command
    raise SystemExit(f"{nvdisasm} does not read sm_{sm}")


def disassemble(nvdisasm: str, sm: int, words: Sequence[int]) -> dict[int, tuple[int, str]]:
    """The offset that each word was given, and its text there. The text of an illegal word is empty."""
    layout = layout_of(sm)
    command = raw_command(nvdisasm, sm)
    texts = {word: (0, "") for word in words}
    for start in range(0, len(words), BATCH):
        batch = words[start:start + BATCH]
        for first, listing in run_surviving(layout, batch, lambda b: run_on_bytes(command, layout.pack(b))):
            listed = dict(parse_listing(listing))
            for index, word in enumerate(batch[first:]):
                text = listed.get(layout.offset(index))
                if text and not is_stand_in(layout, word, text):
                    texts[word] = layout.offset(index), text
    return texts


def disassemble_cached(nvdisasm: str, sm: int, words: Sequence[int],
                       cache: Optional[str]) -> dict[int, tuple[int, str]]:
    if not cache:
        return disassemble(nvdisasm, sm, words)
    os.makedirs(cache, exist_ok=True)
    with open(os.path.join(cache, f"{os.path.basename(nvdisasm)}.sm_{sm}.tsv"), "a+") as file:
        file.seek(0)
        rows = (line.rstrip("\n").split("\t") for line in file)
        known = {int(word, 16): (int(offset, 16), text) for word, offset, text in rows}
        new = disassemble(nvdisasm, sm, [word for word in words if word not in known])
        file.write("".join(f"{word:x}\t{offset:x}\t{text}\n" for word, (offset, text) in new.items()))
    return {word: new.get(word) or known[word] for word in words}


def chart_columns(header: list[str]) -> dict[int, str]:
    """The register of each column of a life-range chart. Numbers are written downwards."""
    columns = {}
    for group in re.finditer(r"[^|]+", header[0]):
        name = group[0].strip()
        for column in range(*group.span()):
            digits = "".join(row[column] for row in header[1:]).strip()
            if digits.isdigit():
                columns[column] = FILE_PREFIXES[name] + str(int(digits)) if name in FILE_PREFIXES else name
    return columns


def parse_life_ranges(listing: str) -> Iterator[tuple[int, str, Roles]]:
    """Each instruction of `nvdisasm -plr -lrm narrow`: offset, text and roles."""
    header: list[str] = []
    columns: dict[int, str] = {}
    for line in listing.splitlines():
        code, _, chart = line.rpartition("// ")
        if chart.startswith("+"):
            columns = chart_columns(header) if header and "GPR" in header[0] else columns
            header = []
        elif chart.startswith("|") and not code.strip():
            header.append(chart)
        elif chart.startswith("|"):
            for offset, text in parse_listing(code.rstrip()):
                marks = [(columns[mark.start()], mark[0]) for mark in re.finditer(r"[v^x]", chart)]
                yield offset, text, Roles(frozenset(name for name, mark in marks if mark != "^"),
                                          frozenset(name for name, mark in marks if mark != "v"))


def implant(carrier: bytes, code: bytes) -> bytes:
    """The carrier, a cubin of one kernel, with other code and every register allowed."""
    section, = text_sections(carrier)
    image = bytearray(carrier + bytes(-len(carrier) % 128))
    struct.pack_into("<QQ", image, section.header + 24, len(image), len(code))
    image[section.header + 47] = 255
    image[49] |= 8 * (cubin_sm(carrier) == 90)  # sm_90a
    symbol, = re.finditer(KERNEL_SYMBOL + re.escape(struct.pack("<QQ", 0, section.size)), carrier, re.S)
    struct.pack_into("<Q", image, symbol.end() - 8, len(code))
    return bytes(image) + code


def life_ranges(nvdisasm: str, carrier: bytes, words: Sequence[int]) -> dict[int, Roles]:
    """The roles of words that do not branch. nvdisasm charts only cubins, so they go inside one."""
    layout = layout_of(cubin_sm(carrier))
    command = [nvdisasm, "--print-code", "--life-range-mode", "narrow"]

    def run(batch: list[int]) -> subprocess.CompletedProcess[str]:
        return run_on_bytes(command, implant(carrier, layout.pack([*batch, layout.exit])))

    if (trial := run([])).returncode:
        raise SystemExit(f"{nvdisasm} cannot chart this cubin: {trial.stderr}")
    roles, wanted = {}, set(words)
    for start in range(0, len(words), BATCH // 10):
        batch = [*(KEPLER_DEFINITIONS if cubin_sm(carrier) < 50 else []), *words[start:start + BATCH // 10]]
        for first, listing in run_surviving(layout, batch, run):
            listed = {offset: (text, found) for offset, text, found in parse_life_ranges(listing)}
            for index, word in enumerate(batch[first:]):
                text, found = listed.get(layout.offset(index), ("EXIT", None))
                if found and text not in ("NOP", "EXIT") and word in wanted:
                    roles[word] = found
    return roles
