#!/usr/bin/env bash
source tests/support/cli.sh
export OBJECT=$PWD/samples/cubins/short4_copy.sm_50.cubin
cd "$scratch"

# Stands in for nvcc: writes OBJECT to TARGET, and a dependency file.
cat >nvcc <<'END'
#!/bin/sh
echo "said $#"
echo complained >&2
echo "deps" >made.d
[ -z "$TARGET" ] || cp "$OBJECT" "$TARGET"
exit "${STATUS:-0}"
END
chmod +x nvcc

# rewrites TARGET NVCC-ARGUMENTS...
rewrites() {
  TARGET=$1 expect 0 cc ./nvcc "${@:2}"
  [[ $(<output) == "said $(($# - 1))"$'\n'complained ]] || fail "the compiler's output was not all there was"
  same_files "$1" expected.o
}

expect 0 "$OBJECT" -o expected.o
! cmp -s "$OBJECT" expected.o || fail "the fixture does not change"
mkdir folder
echo '-c -o "from a file.o"' >options
rewrites "with spaces.o" -c a.cu -o "with spaces.o" -MD -MF made.d --block
rewrites long.o -c a.cu --output-file=long.o
rewrites "from a file.o" a.cu --options-file options
rewrites a.o -c source/a.cu
rewrites folder/a.cubin -cubin a.cu -odir folder
rewrites a.out a.cu b.o
rewrites a_dlink.o -dlink b.o
[[ $(<made.d) == deps ]] || fail "the dependency file changed"

# What the compiler did not write, or wrote before it failed, stays.
cp "$OBJECT" old.o
TARGET='' expect 0 cc ./nvcc -dryrun -o old.o
same_files old.o "$OBJECT"
STATUS=7 TARGET=failed.o expect 7 cc ./nvcc -o failed.o
same_files failed.o "$OBJECT"
TARGET=plain.o expect 0 cc --passes none ./nvcc -o plain.o
same_files plain.o "$OBJECT"
OBJECT=options TARGET=a.ptx expect 0 cc --strict ./nvcc -ptx -o a.ptx
lacks sassfix

head -c 1000 "$OBJECT" >damaged
OBJECT=damaged TARGET=out.o expect 0 cc ./nvcc -o out.o
shows 'warning: out.o: truncated'
same_files out.o damaged
OBJECT=damaged TARGET=out.o expect 2 cc --strict ./nvcc -o out.o
[[ ! -e out.o ]] || fail "a strict failure left its output"

expect 0 cc --verbose --built old.o
shows short4_copy
same_files old.o expected.o
expect 2 cc --block many ./nvcc -o out.o
lacks said
expect 2 cc ./missing
shows 'cannot run ./missing'
