#!/usr/bin/env bash
# sassfix tune and --profile, through a mock of the CUDA driver whose clock counts instructions.
# shellcheck source=tests/support/cli.sh
source tests/support/cli.sh
export LD_LIBRARY_PATH=${SASSFIX%/*}/mock

in=samples/cubins/short4_copy.sm_90.cubin launch=$scratch/launch.json
out=$scratch/tuned.cubin profile=$scratch/a.profile replayed=$scratch/replayed.cubin
sed 's/\[64, 1, 1\]/2/; s/131072/4096/' samples/faults/short4_copy.json >"$launch"

expect 0 tune "$in" --launch "$launch" -o "$out" --save "$profile" --rounds 5
shows 'GPU \(Mock\)'
shows '^ +[0-9.]+ ms .* 1\.00x  original'
shows '^  kept .*[0-9]x  (plain run|--)'
expect 0 verify "$in" "$out" --launch "$launch" --on cpu

CUDA_VISIBLE_DEVICES='' expect 0 "$in" -o "$replayed" --profile "$profile"
shows 'the profile chose'
same_files "$out" "$replayed"

"$SASSFIX" tune "$in" --launch "$launch" -o /dev/stdout --rounds 5 | cmp -s - "$out" || fail "a pipe gives other bytes"

# The tuned kernel is other code, so the entry no longer holds for it.
expect 0 "$out" -o "$replayed" --profile "$profile" --quiet
shows 'stale'
expect 0 cc --profile "$profile" --built "$out"
shows 'stale'

# With nothing to try, the original wins, and the profile keeps it so.
expect 0 tune "$in" --launch "$launch" --save "$profile" --passes none --rounds 5
shows '^  kept .* original'
expect 0 "$in" -o "$replayed" --profile "$profile"
same_files "$in" "$replayed"

# No failure touches the output.
cp "$in" "$out"
CUDA_VISIBLE_DEVICES='' expect 3 tune "$in" --launch "$launch" -o "$out"
shows 'no usable GPU'
expect 3 tune "${in/sm_90/sm_50}" --launch "$launch" -o "$out"
shows 'cannot load this sm_50 code'
expect 2 tune samples/cubins/hist8.sm_90.cubin --launch "$launch" -o "$out"
shows 'no kernel named short4_copy'
expect 2 tune "$in" --launch "$launch" -o "$out" --block 16
shows 'breaks the contract'
expect 2 tune "$in" --launch "$launch" -o "$out" --save "$launch"
shows 'would overwrite'
cp "$launch" "$scratch/launches.json"
expect 2 tune "$in" --launch "$scratch" -o "$scratch/launches.json"
same_files "$launch" "$scratch/launches.json"
expect 2 tune "$in" --launch "$launch"
expect 2 "$in" -o "$out" --profile "$launch"
shows 'not a profile'
same_files "$in" "$out"
