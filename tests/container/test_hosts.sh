#!/usr/bin/env bash
# Code that outgrows its slot: the linker, the loader and the section table must all find the new code.
source tests/support/cli.sh
regrow=$(dirname "$SASSFIX")/regrow
tests/container/make_hosts.sh "$scratch"
cd "$scratch"
touch output

generations() { "$regrow" "$1" | cut -d: -f2 | tr -d '\n'; }
# loads PROGRAM GENERATIONS: of the two cubins in each of its three fatbins
loads() {
  LD_LIBRARY_PATH=. "./$1" >loaded.fatbin
  [[ $(generations loaded.fatbin) == "$2" ]] || fail "$1 loads $(generations loaded.fatbin), not $2"
}
lists() { [[ $(generations "$1") == "$2" ]] || fail "$1 lists $(generations "$1"), not $2"; }
size() { stat -c %s "$1"; }

for program in pie fixed; do
  # The uncompressed fatbin makes room for the others.
  "$regrow" $program closed-up 600
  loads closed-up 111111
  (($(size closed-up) == $(size $program))) || fail "$program grew although its section had room"

  "$regrow" $program moved 9000
  loads moved 111111
  lists moved 111111
  "$regrow" moved moved-twice 9000
  loads moved-twice 222222
  [[ $(readelf -lW moved | grep -c LOAD) == $(readelf -lW moved-twice | grep -c LOAD) ]] || fail "segments pile up"
  strip moved
  loads moved 111111
done

for library in noted bare; do
  cc main.o -L. -l$library -o user
  "$regrow" lib$library.so lib$library.so 9000
  loads user 111111
  "$regrow" lib$library.so lib$library.so 9000
  cc main.o -L. -l$library -o user
  loads user 222222
done
strip libnoted.so
cc main.o -L. -lnoted -o user
loads user 222222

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
