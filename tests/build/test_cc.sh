#!/usr/bin/env bash
source tests/support/cli.sh
export OBJECT=$PWD/samples/cubins/short4_copy.sm_50.cubin
fixtures=$PWD/tests/fixtures/cubin samples=$PWD/samples
tests/container/make_hosts.sh "$scratch/hosts"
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
rewrites attached -oattached b.o
rewrites abbreviated --output abbreviated b.o
rewrites by-the-linker b.o -Wl,-o,by-the-linker
rewrites k.o -x cu -c k.cuh
echo '-optf inner' >outer
echo '-o nested.o' >inner
rewrites nested.o -c a.cu -o overridden.o -optf outer
rewrites last.o -c a.cu --options-file=outer -o last.o
echo '@circle -o circle.o' >circle
rewrites circle.o -c a.cu @circle
NVCC_APPEND_FLAGS='-odir folder' rewrites folder/b.o -c b.cu
NVCC_PREPEND_FLAGS='-O2 -optf outer' rewrites nested.o -c b.cu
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

# Another job of a parallel build writes the file that this one would have written without -o.
# shellcheck disable=SC2016
expect 0 cc sh -c 'cp "$OBJECT" mine.o && cp "$OBJECT" c.o' -c c.cu -omine.o
same_files mine.o expected.o
same_files c.o "$OBJECT"

# strict_fails CAUSE OPTIONS...: a plain build goes on, and a strict one ends without its output.
strict_fails() {
  TARGET=out.o expect 0 cc "${@:2}" ./nvcc -c a.cu -o out.o
  TARGET=out.o expect 2 cc --strict "${@:2}" ./nvcc -c a.cu -o out.o
  shows "error: .*$1"
  [[ ! -e out.o ]] || fail "a strict failure left its output"
}
OBJECT=$fixtures/marker.rdc.o strict_fails 'relocatable device code'
cp "$OBJECT" unlinked # the byte at offset 16 is the ELF type
printf '\x01' | dd of=unlinked bs=1 seek=16 conv=notrunc status=none
OBJECT=unlinked strict_fails 'relocatable device code'
cp "$OBJECT" fermi # the byte at offset 48 is its architecture
printf '\x14' | dd of=fermi bs=1 seek=48 conv=notrunc status=none
OBJECT=fermi strict_fails 'sm_20 is not supported'
strict_fails 'no cubin for sm_80' --arch sm_80
objcopy -O binary -j .nv_fatbin "$fixtures/hist16.o" packed.fatbin
cc -c -x assembler -o pinned.o - <<END
.section .nv_fatbin,"a"
.globl embedded
embedded: .incbin "packed.fatbin"
END
OBJECT=pinned.o strict_fails 'does not fit' --block 128 --force shared --no-verify
echo '{"sassfix_profile": 1, "kernels": [{"name": "short4_copy", "sm": 50, "code": "0x1", "passes": "all"}]}' >stale
strict_fails 'profile is stale' --profile stale
expect 2 cc --profile stale ./nvcc -o stale
shows 'would overwrite stale'

TARGET=elsewhere.o expect 2 cc --strict ./nvcc -c a.cu -o out.o
shows 'cannot find the file'
expect 2 cc --strict --built options
[[ -e options ]] || fail "a file that is no binary was deleted"
expect 2 cc --strict -k mistyped --built mine.o
shows 'no function matches'
TARGET=/dev/fd/7 expect 0 cc ./nvcc -c a.cu -o /dev/fd/7 7>streamed.o
same_files streamed.o "$OBJECT"

# Nothing was asked for, or nothing is there to do.
for arguments in --version '-E a.cu' '-M a.cu' '-ptx a.cu' '-dryrun -c a.cu' '-c a.cu -o /dev/null'; do
  read -ra words <<<"$arguments"
  TARGET='' expect 0 cc --strict ./nvcc "${words[@]}"
  lacks sassfix
done
for object in hosts/main.o "$fixtures/marker.o"; do # the second has code for sm_100 too
  OBJECT=$object TARGET=out.o expect 0 cc --strict -k other ./nvcc -c a.cu -o out.o
  lacks sassfix
done

# The original faults on buffers this small, so verification is undecided.
export OBJECT=$samples/cubins/short4_copy.sm_90.cubin CUDA_VISIBLE_DEVICES='' TARGET=out.o
sed 's/131072/4/' "$samples/faults/short4_copy.json" >faulting.json
expect 0 cc --strict --launch faulting.json ./nvcc -o out.o
same_files out.o "$OBJECT"
expect 3 cc --strict --verify --launch faulting.json ./nvcc -o out.o
expect 0 cc --no-verify ./nvcc -o out.o
! cmp -s out.o "$OBJECT" || fail "--no-verify changed nothing"
expect 0 cc --no-verify --min-gain 100 ./nvcc -o out.o
same_files out.o "$OBJECT"
