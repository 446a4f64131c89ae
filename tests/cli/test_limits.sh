#!/usr/bin/env bash
# The limits of docs/usage.md, under a cap of 2 GB. The large files are sparse.
source tests/support/cli.sh
in=$scratch/in out=$scratch/out

# AddressSanitizer reserves more address space than any cap allows.
cap=2000000
! grep -q __asan_init "$SASSFIX" || cap=$(ulimit -v)
capped() { (ulimit -v "$cap" && expect "$@"); }

# refused MESSAGE: nothing is lost.
refused() {
  echo precious >"$out"
  capped 2 "$in" -o "$out"
  shows "$1"
  [[ $(<"$out") == precious ]] || fail "the output was replaced"
}

# left_alone REASON
left_alone() {
  capped 0 --raw sm_90 "$in" -o "$out"
  shows "$1"
  same_files "$in" "$out"
}

truncate -s 5G "$in"
refused 'larger than the limit of 4 GiB'
if [[ $cap == 2000000 ]]; then
  truncate -s 3G "$in"
  refused 'out of memory'
fi

# fatbin ENTRIES BYTES: compressed entries that each claim that size.
fatbin() {
  python3 - "$@" >"$in" <<'END'
import struct, sys
count, size = map(int, sys.argv[1:])
entry = struct.pack("<HHIQI8xI8xQ8xQ8x", 2, 0x101, 64, 8, 8, 90, 0x8011, size)
sys.stdout.buffer.write(struct.pack("<IHHQ", 0xba55ed50, 1, 16, count * len(entry)) + count * entry)
END
}
fatbin 1 $((2 ** 30 + 1))
refused 'larger than the limit of 1 GiB'
fatbin 65 $((2 ** 30))
refused 'larger than the limit of 64 GiB'
fatbin 64 $((2 ** 30))
refused 'not valid zstd data'

rm "$in"
truncate -s $((16 * (2 ** 21 + 1))) "$in"
left_alone 'longer than the limit of 2097152 instructions'

# Each `@P0 BRA` to the next instruction is a block, and an EXIT ends them.
python3 - >"$in" <<'END'
import struct, sys
branch, end = (struct.pack("<QQ", low, 0xfea0003800000) for low in (0x947, 0x794d))
sys.stdout.buffer.write(100000 * branch + end)
END
left_alone 'basic blocks are past the analysis limit'

# Each thread reserves address space for a heap of its own, as it would on a machine with that many cores.
MALLOC_ARENA_MAX=256 capped 0 samples/cubins/hist8.sm_90.cubin -o "$out" -j 256
