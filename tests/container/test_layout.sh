#!/usr/bin/env bash
# A section that moves: the file grows by little, keeps its notes, and still loads, links and strips.
# LINKERS and STRIPS name other tools to try, such as "gold lld" and "llvm-strip".
source tests/container/hosts.sh
readonly EXTRA=9000 CUBINS=6 PAGE=4096

# Both halves of the split segment must stay readable: the constant lies before it, the unwind tables after.
cc -c -fPIC -x c -o unwinds.o - <<'END'
#include <execinfo.h>
#include <stdlib.h>
__attribute__((constructor)) static void unwind(void) { void *frames[4]; if (backtrace(frames, atoi("4")) < 2) abort(); }
END
objects=(first.o second.o third.o unwinds.o)

# The notes and the interpreter, as found through the program headers alone.
described() {
  cp "$1" headers-only
  head -c 8 /dev/zero | dd of=headers-only bs=1 seek=40 conv=notrunc status=none
  head -c 4 /dev/zero | dd of=headers-only bs=1 seek=60 conv=notrunc status=none
  readelf -lnW headers-only | grep -E 'NT_|interpreter|GNU_PROPERTY ' | sed 's/0x0*[0-9a-f]* 0x.* 0x//'
}
segments() { readelf -lW "$1" | grep -c LOAD; }

# grows FILE PROGRAM: rewrites FILE twice, stripping it in between.
grows() {
  cp "$1" original
  "$regrow" "$1" "$1" $EXTRA
  loads "$2" 111111
  lists "$1" 111111
  (($(size "$1") - $(size original) < CUBINS * EXTRA + PAGE)) || fail "$1 grew by more than its code: $case"
  [[ $(described "$1") == "$(described original)" ]] || fail "$1 lost a note: $case"
  cp "$1" once
  for strip in true ${STRIPS:-strip}; do
    cp once "$1"
    "$strip" "$1" 2>output
    lacks .
    loads "$2" 111111
    cp "$1" stripped
    "$regrow" "$1" "$1" $EXTRA
    loads "$2" 222222
    (($(size "$1") - $(size stripped) < CUBINS * EXTRA + PAGE)) || fail "$1 grew again: $case"
    [[ $(segments "$1") == "$(segments once)" ]] || fail "segments pile up: $case"
    [[ $(described "$1") == "$(described original)" ]] || fail "$1 lost a note in $strip: $case"
  done
}

for linker in ${LINKERS:-bfd}; do
  for layout in --build-id --build-id=none -z,max-page-size=0x200000,--hash-style=both; do
    link=(cc -fuse-ld="$linker" "-Wl,$layout")
    for kind in -pie -no-pie; do
      case="${link[*]} $kind"
      "${link[@]}" $kind main.o "${objects[@]}" -o program
      grows program program
    done
    case="${link[*]} -shared"
    "${link[@]}" -shared "${objects[@]}" -o libgrown.so
    cc main.o -L. -lgrown -o user
    grows libgrown.so user
    cc main.o -L. -lgrown -o user
    loads user 222222
  done
done

# Data that was appended to a program keeps its offset.
{ cat pie && echo appended; } >bundle
chmod +x bundle
"$regrow" bundle bundle $EXTRA
loads bundle 111111
[[ $(tail -c +$(($(size pie) + 1)) bundle | head -n 1) == appended ]] || fail "appended data moved"
