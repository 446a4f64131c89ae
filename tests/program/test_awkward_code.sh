#!/usr/bin/env bash
# Compiled calls, jump tables and the like lift, lay out unchanged, and survive a NOP after every instruction.
source tests/support/cli.sh
stress=$(dirname "$SASSFIX")/stress-layout

# Instructions and labels, without what the NOPs may change: offsets, control codes and Kepler's .S.
shape() {
  "$SASSFIX" dis --edit "$1" | grep -Ev '^L|NOP' |
    sed -E 's|^ */\*[^]]*\] *||; s/\.reuse|\.S\b//g; s/\bL[0-9]+/L/g'
}

for name in assert_call brx_ptx call_noinline div_slowpath lineinfo printf_call rdc_linked recursion switch_table; do
  for cubin in samples/cubins/"$name".sm_*.cubin; do
    "$stress" "$cubin" "$scratch/padded" >"$scratch/output" || fail "$cubin"
    lacks 'left alone'
    ! cmp -s "$cubin" "$scratch/padded" || fail "$cubin did not change"
    [[ $(shape "$cubin") == "$(shape "$scratch/padded")" ]] || fail "$cubin changed its shape"
  done
done

for cubin in samples/cubins/func_pointer.sm_*.cubin; do
  "$stress" "$cubin" "$scratch/padded" >"$scratch/output"
  shows 'left alone: .* makes an indirect call'
  same_files "$cubin" "$scratch/padded"
done
