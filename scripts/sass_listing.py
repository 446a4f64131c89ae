"""Whole listings in the format of `cuobjdump -sass`, reduced to what must be equal."""
import hashlib
import os
import re
import subprocess
import zlib
from pathlib import Path

# With the blanks gone: a function's name, or an instruction's offset and text.
ITEM = re.compile(rb"\n(Function:[^\n]*|/\*[0-9a-f]+\*/[^;/\n]*)")
CLOSING_BRACE = re.compile(rb"^([^{\n]*(?:\{[^}\n]*\})?)\}$", re.M)


def reduce_listing(listing: bytes) -> bytes:
    """One line for each instruction, by function name, without blanks or the braces around pairs."""
    lines = b"\n".join(ITEM.findall(b"\n" + listing.translate(None, b" \t"))) + b"\n"
    if b"*/{" in lines:
        lines = CLOSING_BRACE.sub(rb"\1", lines.replace(b"*/{", b"*/"))
    functions = sorted(lines.split(b"Function:"), key=lambda part: part.partition(b"\n")[0])
    return b"Function:".join(functions)


def vendor_listing(cuobjdump: Path, cubin: Path, cache: Path) -> bytes:
    cached = cache / f"{hashlib.sha256(cubin.read_bytes()).hexdigest()[:32]}.{cuobjdump.name}.z"
    if cached.exists():
        return zlib.decompress(cached.read_bytes())
    listing = reduce_listing(subprocess.check_output([cuobjdump, "-sass", cubin]))
    cache.mkdir(parents=True, exist_ok=True)
    partial = cached.with_suffix(f".{os.getpid()}")
    partial.write_bytes(zlib.compress(listing, 1))
    partial.replace(cached)
    return listing
