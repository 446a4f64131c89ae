#!/usr/bin/env bash
# Code that outgrows its slot: the linker, the loader and the section table must all find the new code.
source tests/container/hosts.sh

for program in pie fixed; do
  # The uncompressed fatbin makes room for the others.
  "$regrow" $program closed-up 600
  loads closed-up 111111
  (($(size closed-up) == $(size $program))) || fail "$program grew although its section had room"

  "$regrow" $program moved 9000
  loads moved 111111
  lists moved 111111
done

for library in noted bare; do
  cc main.o -L. -l$library -o user
  "$regrow" lib$library.so lib$library.so 9000
  loads user 111111
  "$regrow" lib$library.so lib$library.so 9000
  cc main.o -L. -l$library -o user
  loads user 222222
done
strip libnoted.so libbare.so
for library in noted bare; do
  cc main.o -L. -l$library -o user
  loads user 222222
done

"$regrow" pinned moved 9000 >output
shows 'cannot be moved'
loads moved 111100

for input in merged.o libarchive.a; do
  "$regrow" $input $input 9001
  lists $input 111111
  cc main.o $input -o linked
  loads linked 111111
done
[[ $(ar p libarchive.a a-text-file-with-a-long-name) == odd ]] || fail "a foreign member changed"
