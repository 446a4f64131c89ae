#!/usr/bin/env bash
# A fatbin that has a wrapper, but that the program also reaches directly, keeps its address and size.
# LINKERS and STRIPS name other tools to try, such as "gold lld" and "llvm-strip".
fatbin=$PWD/tests/fixtures/cubin/lz4.fatbin plain=$PWD/tests/fixtures/cubin/plain.fatbin
source tests/container/hosts.sh

# As `fatbinary --embedded-fatbin` writes it: a local symbol, whose size the C code knows.
cat >direct.c <<END
#include <stdio.h>
#include <stdlib.h>
asm(".section .nv_fatbin,\"a\"\n.balign 8\nembedded: .incbin \"$fatbin\"\n"
    ".section .nvFatBinSegment,\"aw\"\n.balign 8\n.long 0x466243b1, 1\n.quad embedded, 0\n.text");
extern const char embedded[$(size "$fatbin")] __attribute__((visibility("hidden")));
extern struct { long magic; const long *fatbin; } first, third;
static void print(const long *fatbin) { fwrite(fatbin, 1, 16 + fatbin[1], stdout); }
#if defined BY_POINTER
const char *volatile pointer = embedded;
#define START pointer
#elif defined BY_INNER_POINTER
const char *volatile pointer = embedded + 1000;
#define START (pointer - 1000)
#else
#define START embedded
#endif
int main(void) {
    print(first.fatbin);
#ifdef BY_LOAD
    if (*(const volatile int *)(embedded + 16) != 0x1010002)
        abort();
#else
    fwrite(START, 1, sizeof embedded, stdout);
#endif
    print(third.fatbin);
}
END

# survives FILE PROGRAM WAY: the neighbours outgrow the section, and the fatbin between them still works.
survives() {
  local middle=00 later=11
  [[ $3 != BY_LOAD ]] || middle='' later=''
  "$regrow" "$1" "$1" 9000 >output
  shows 'cannot be moved'
  loads "$2" "11${middle}11"
  # Such code has constants that can pass for addresses in the moved section, which pins more than it must.
  [[ $case != *"-fPIE -pie -mcmodel=large"* ]] || return 0
  cp "$1" once
  for strip in ${STRIPS:-strip}; do
    cp once "$1"
    "$strip" "$1"
    loads "$2" "11${middle}11"
    # Code that fits reaches both the copy that runs and the one that tools list.
    "$regrow" "$1" "$1" 0
    loads "$2" "22${later}22"
    lists "$1" 221122
    "$regrow" "$1" "$1" 9000 >output
    loads "$2" "33${later}33"
    [[ $(readelf -SW "$1" | grep -c sassfix.pinned) == 1 ]] || fail "copies pile up: $case"
  done
}

builds=("-fPIE -pie" "-fno-pie -no-pie" "-fPIC -shared" "-fno-pie -no-pie -mcmodel=large")
[[ $(uname -m) != x86_64 ]] || builds+=("-fPIE -pie -mcmodel=large")
for linker in ${LINKERS:-bfd}; do
  for build in "${builds[@]}"; do
    for way in BY_ADDRESS BY_LOAD BY_POINTER BY_INNER_POINTER; do
      case="$linker $build $way"
      read -ra flags <<<"$build"
      cc -O2 -s -fuse-ld="$linker" "${flags[@]}" -D$way first.o direct.c third.o -o libdirect.so
      if [[ $build == *-shared ]]; then
        cc -L. -ldirect -o user
        survives libdirect.so user $way
      else
        survives libdirect.so libdirect.so $way
      fi
    done
  done
done

case="packed relocations" # a linker that lacks them ignores the option
cc -O2 -s -fPIE -pie -Wl,-z,pack-relative-relocs -DBY_POINTER first.o direct.c third.o -o packed 2>output
survives packed packed BY_POINTER

for way in BY_ADDRESS BY_POINTER; do
  case="object $way"
  cc -O2 -c -D$way direct.c
  ld -r first.o direct.o third.o -o whole.o
  rm -f libwhole.a
  ar rcs libwhole.a whole.o
  for input in whole.o libwhole.a; do
    "$regrow" $input $input 9000 >output
    shows 'cannot be moved'
    cc $input -o linked
    loads linked 110011
  done
done

case="a pointer to a cubin" # which would fit if it were compressed
cubin_at=$(LC_ALL=C grep -abo $'\x7fELF' "$plain" | sed -n '1s/:.*//p')
cc -O2 -x c -o inner - <<END
asm(".section .nv_fatbin,\"a\"\n.balign 8\nembedded: .incbin \"$plain\"\n.text");
extern const char embedded[] __attribute__((visibility("hidden")));
const char *volatile cubin = embedded + $cubin_at;
int main(void) { return cubin[0] != 0x7f || cubin[1] != 'E'; }
END
"$regrow" inner inner 8 >output
lists inner 01
./inner || fail "the cubin was compressed"
