"""Instruction words as integers: their layout in each family, and their place in a cubin.

From sm_70 a word is its 128 bits. On sm_50 to sm_62, bits 64 to 84 carry the word's control field.
"""
import struct
from dataclasses import dataclass
from typing import Iterator, Sequence

LOW_64 = (1 << 64) - 1
EXECUTABLE = 4  # SHF_EXECINSTR


@dataclass(frozen=True)
class Layout:
    bits: int  # those below the control field
    word_bytes: int
    bundle: int  # instructions after each control word; 0 when there are no control words
    control_word: int
    nop: int
    exit: int
    control_start: int = 0  # of the 21-bit control field, where there is one

    def offset(self, index: int) -> int:
        return (index + (index // self.bundle + 1 if self.bundle else 0)) * self.word_bytes

    def identity(self, word: int) -> int:
        """The word without its stall and barriers, which never show in its text."""
        return word & ~(0x1ffef << self.control_start) if self.control_start else word

    def with_control(self, word: int) -> int:
        """Gives a word that has no control field a neutral one."""
        if not self.control_start or word >> self.control_start:
            return word
        return word | 0x7f1 << self.control_start

    def pack(self, words: Sequence[int]) -> bytes:
        if not self.bundle:
            return b"".join(word.to_bytes(16, "little") for word in words)
        padded = [*words, *[self.nop] * (-len(words) % self.bundle)]
        packed: list[int] = []
        for start in range(0, len(padded), self.bundle):
            bundle = padded[start:start + self.bundle]
            controls = (word >> 64 | bool(self.control_start) for word in bundle)  # no stall is 0: no pairs
            packed.append(self.control_word | sum(control << 21 * i for i, control in enumerate(controls)))
            packed += (word & LOW_64 for word in bundle)
        return struct.pack(f"<{len(packed)}Q", *packed)

    def unpack(self, code: bytes) -> list[int]:
        halves = struct.unpack(f"<{len(code) // 8}Q", code)
        if not self.bundle:
            return [low | high << 64 for low, high in zip(halves[::2], halves[1::2])]
        step = self.bundle + 1
        mask = 0x1fffff if self.control_start else 0
        return [word | (halves[start] >> 21 * i & mask) << 64 for start in range(0, len(halves), step)
                for i, word in enumerate(halves[start + 1:start + step])]


def layout_of(sm: int) -> Layout:
    if sm >= 70:
        return Layout(105, 16, 0, 0, 0x7918 | 0x7e0 << 105, 0x794d | 7 << 87 | 0x7f5 << 105, 105)
    if sm >= 50:
        return Layout(64, 8, 3, 0, 0x50b0000000070f00 | 0x7f1 << 64, 0xe30000000007000f | 0x7ff << 64, 64)
    if sm > 30:
        return Layout(64, 8, 7, 0x0880808080808080, 0x85800000001c3c02, 0x18000000001c003c)
    return Layout(64, 8, 7, 0x2202020202020207, 0x4000000000001de4, 0x8000000000001de7)


@dataclass(frozen=True)
class TextSection:
    name: str
    start: int
    size: int
    header: int  # the file offset of its section header


def cubin_sm(image: bytes) -> int:
    return image[49] if image[8] >= 8 else image[48]


def text_sections(image: bytes) -> Iterator[TextSection]:
    table, count, names_index = struct.unpack_from("<Q12xHH", image, 40)
    names, = struct.unpack_from("<Q", image, table + 64 * names_index + 24)
    for header in range(table, table + 64 * count, 64):
        name, flags, start, size = struct.unpack_from("<I4xQ8xQQ", image, header)
        if flags & EXECUTABLE:
            name += names + len(".text.")
            yield TextSection(image[name:image.index(0, name)].decode(), start, size, header)


def distinct_words(paths: Sequence[str]) -> dict[int, list[int]]:
    """For each architecture, the words of these cubins, once each."""
    found: dict[int, dict[int, int]] = {}
    for path in paths:
        with open(path, "rb") as file:
            image = file.read()
        layout = layout_of(cubin_sm(image))
        words = found.setdefault(cubin_sm(image), {})
        for section in text_sections(image):
            for word in set(layout.unpack(image[section.start:section.start + section.size])):
                words.setdefault(layout.identity(word), word)
    return {sm: sorted(words.values()) for sm, words in sorted(found.items())}
