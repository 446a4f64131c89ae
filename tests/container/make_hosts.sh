#!/usr/bin/env bash
# make_hosts.sh FOLDER: builds host files that embed fatbins as nvcc does, with the C compiler alone.
# Each program prints the fatbins that the CUDA runtime would be given.
set -euo pipefail
fixtures=$PWD/tests/fixtures/cubin
mkdir -p "$1" && cd "$1"

# embed NAME FATBIN TARGET: an object whose NAME is a wrapper, or with TARGET .data, a plain pointer.
embed() {
  cc -c -x assembler -o "$1.o" - <<END
.section .nv_fatbin,"a"
.balign 8
fatbinData: .incbin "$fixtures/$2.fatbin"
.section $3,"aw"
.balign 8
.globl $1
$1: .long 0x466243b1, 1
.quad fatbinData, 0
.section .note.GNU-stack,"",%progbits
END
}
embed first zstd .nvFatBinSegment
embed second lz4 .nvFatBinSegment
embed third zstd .data
mv third.o unwrapped.o
embed third plain .nvFatBinSegment

cc -c -fPIC -x c -o main.o - <<'END'
#include <stdio.h>
extern struct { long magic; const long *fatbin; } first, second, third;
static void print(const long *fatbin) { fwrite(fatbin, 1, 16 + fatbin[1], stdout); }
int main(void) { print(first.fatbin); print(second.fatbin); print(third.fatbin); }
END

objects=(first.o second.o third.o)
cc -pie main.o "${objects[@]}" -o pie
cc -no-pie main.o "${objects[@]}" -o fixed
cc main.o first.o unwrapped.o second.o -o pinned
cc -shared "${objects[@]}" -o libnoted.so -Wl,--build-id
cc -shared -nostdlib "${objects[@]}" -o libbare.so -Wl,--build-id=none
ld -r "${objects[@]}" -o merged.o
printf odd >a-text-file-with-a-long-name
rm -f libarchive.a
ar rcs libarchive.a a-text-file-with-a-long-name "${objects[@]}"
