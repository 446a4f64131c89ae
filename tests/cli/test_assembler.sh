#!/usr/bin/env bash
# dis --edit, as and check.
source tests/support/cli.sh
text=$scratch/kernel.s out=$scratch/out

# edit FILE SED-SCRIPT: the file's editable text, changed by the script.
edit() { "$SASSFIX" dis --edit "$1" | sed -E "$2" >"$text"; }

for file in samples/cubins/{brx_ptx,div_slowpath,func_pointer,debug_g}.sm_*.cubin tests/fixtures/cubin/lz4.fatbin; do
  edit "$file" ''
  expect 0 as "$text" --into "$file" -o "$out"
  shows ' 0 of [1-9][0-9]* functions changed'
  same_files "$file" "$out"
done

# As editors save it: a byte-order mark, CRLF, tabs, comments, and no final newline.
cubin=samples/cubins/brx_ptx.sm_50.cubin
edit $cubin '1s/^/\xef\xbb\xbf/; s/ +/\t/g; s|;$| /* why */ ; // more|; s/$/\r/'
truncate -s -2 "$text"
expect 0 as "$text" --into $cubin -o "$out"
same_files $cubin "$out"

for sm in 35 50 90; do
  cubin=samples/cubins/brx_ptx.sm_$sm.cubin
  # Two moves that cancel: everything after them moves, and the jump table must follow.
  edit $cubin '/SR_TID.X/a MOV R40, R1\nMOV R1, R40'
  expect 0 as "$text" --into $cubin -o "$out"
  shows '1 of 1 functions changed'
  expect 0 check "$out"
  expect 0 dis --edit "$out"
  shows 'MOV R1, R40'
  shows '^.registers 4[13]$'
  shows '^.targets L0, L1, L2, L3$'
done

# Without its waits the text fails the check, unless the control codes are rebuilt.
cubin=samples/cubins/brx_ptx.sm_90.cubin
rm "$out"
edit $cubin 's/ wait=[0-9,]+//'
expect 1 as "$text" --into $cubin -o "$out" --keep-controls
shows 'kernel.s:[0-9]+:[0-9]+: .*nothing waits'
[[ ! -e $out ]] || fail "an output was written"
edit $cubin 's/\[s=[^]]*\]//'
expect 0 as "$text" --into $cubin -o "$out"
expect 0 check "$out"

# refused SED-SCRIPT MESSAGE
refused() {
  edit "$cubin" "$1"
  expect 2 as "$text" --into "$cubin" -o "$scratch/never"
  shows "^sassfix: .*kernel.s:$2"
  [[ ! -e $scratch/never ]] || fail "an output was written"
}
refused '7i FROB R1' '7:1: '
refused '7i BRA nowhere' '7:5: '
refused '7i L0:' '[0-9]+:1: the label L0 is defined twice'
refused '7i [s=16] NOP' '7:4: expected a number from 0 to 15'
refused '7i [k=0x20] NOP' '7:10: the control code does not suit sm_90'
refused '7i .bogus 1' '7:1: unknown directive'
refused '7i /* open' '7:1: this comment is not closed'
refused '7s/^/\x00/' '7:1: a NUL byte'
refused 's/sm_90/sm_80/' '1:10: in the file, this cubin is for sm_90'
refused 's/^.function .*/.function other/' '3:11: the cubin has no such function'
refused 's/, L3$//' '[0-9]+:1: a jump table cannot be added or resized'
refused 's/c\[0x2\]/c[0x3]/' '[0-9]+:[0-9]+: this instruction is pinned'
refused '7i MOV R2,\xc2\xa0R3' '7:8: a character that is not ASCII'
refused '7i MOV R254, R2' '3:1: this function needs 257 registers, and sm_90 allows 255'
refused '7i MOV R2, R3, 0x1' '3:1: .*effects that are not known'
refused '/EXIT/d' '3:1: control runs past the end'
cubin=samples/cubins/func_pointer.sm_90.cubin
refused '9i NOP' '9:1: this function cannot be edited: .* indirect call'
expect 0 check $cubin
cubin=samples/cubins/call_noinline.sm_90.cubin
refused '/CALL/a NOP' '[0-9]+:45: .* must directly follow a call'

cubin=samples/cubins/hist8.sm_50.cubin
# shellcheck disable=SC2016 # sed's last line
refused '4,$d' '3:1: it has no code'

edit $cubin ''
cp "$text" "$scratch/copy"
expect 2 as "$text" --into $cubin -o "$text"
same_files "$text" "$scratch/copy"

# A word that no table explains is shown as such, and comes back as it was.
head -c 32 /dev/zero | tr '\0' '\377' >"$scratch/bare"
expect 0 dis --raw sm_90 "$scratch/bare"
shows '/\*0010\*/ +UNKNOWN'
expect 3 check --raw sm_90 "$scratch/bare"
"$SASSFIX" dis --edit --raw sm_90 "$scratch/bare" | "$SASSFIX" as - --raw sm_90 --into "$scratch/bare" -o "$out" -q
same_files "$scratch/bare" "$out"

expect 0 dis samples/cubins/brx_ptx.sm_50.cubin
shows 'Function : brx_ptx$'
shows '^ +/\*0008\*/ +MOV R1, c\[0x0\]\[0x20\];'
shows '\{ +BFE.U32.BREV R0, R2, 0x2000;'
shows 'SYNC \}'
expect 2 dis --kernel 'no such' samples/cubins/brx_ptx.sm_50.cubin

expect 0 dis --ir samples/cubins/brx_ptx.sm_50.cubin
shows '^// brx_ptx, sm_50$'
shows '^    %0:R1 = copy c\[0x0\]\[0x20\] effects stack$'
expect 0 dis --ir --raw sm_90 "$scratch/bare"
shows '^// This function cannot be lifted: '
expect 2 dis --ir --edit samples/cubins/brx_ptx.sm_50.cubin
