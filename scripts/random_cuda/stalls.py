"""Raises every stall in a cubin for sm_70 or later, which tells a timing fault from a wrong computation.

It edits the bits itself, since `sassfix as` would hold the result against the very rules that are in doubt.
"""
import struct

from random_cuda.cubin import code_sections

INSTRUCTION_BYTES = 16
# In an instruction's upper 64 bits.
STALL_SHIFT, STALL_MASK, NO_YIELD, REUSE = 41, 0xf << 41, 1 << 45, 0xf << 58
LONGEST_WITHOUT_YIELD, LONGEST = 11, 15


def raise_stall(upper: int, stall: int) -> int:
    if upper & REUSE:  # those flags mean something else beside a yield
        stall = min(stall, LONGEST_WITHOUT_YIELD)
    if (upper & STALL_MASK) >> STALL_SHIFT >= stall:
        return upper
    upper = upper & ~STALL_MASK | stall << STALL_SHIFT
    return upper & ~NO_YIELD if stall > LONGEST_WITHOUT_YIELD else upper


def raise_stalls(cubin: bytes, stall: int) -> bytes:
    result = bytearray(cubin)
    for section in code_sections(cubin).values():
        for offset in range(section.start + 8, section.stop, INSTRUCTION_BYTES):
            upper, = struct.unpack_from('<Q', cubin, offset)
            struct.pack_into('<Q', result, offset, raise_stall(upper, stall))
    return bytes(result)
