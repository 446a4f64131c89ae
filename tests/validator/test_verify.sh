#!/usr/bin/env bash
# sassfix verify, in the emulator and through a mock of the CUDA driver.
# shellcheck source=tests/support/cli.sh
source tests/support/cli.sh
export LD_LIBRARY_PATH=${SASSFIX%/*}/mock

a=samples/cubins/hist8.sm_90.cubin twin=samples/cubins/hist8.twin.sm_90.cubin
# launch COUNT-OF-OUTPUTS INPUT [SCALAR]
launch() {
  echo "{\"kernel\": \"hist8\", \"grid\": 2, \"block\": 32, \"args\": [
    {\"buffer\": \"u32\", \"count\": $1, \"fill\": \"output\"}, {\"buffer\": \"u32\", $2}, ${3:-{\"i32\": 2\}}]}" >"$scratch/launch.json"
}
random='"count": 128, "fill": "random"'
# patched HEX NEW-HEX: hist8 with some bytes of its code replaced.
patched() {
  python3 -c 'import sys; old, new = map(bytes.fromhex, sys.argv[1:]); data = sys.stdin.buffer.read()
assert old in data; sys.stdout.buffer.write(data.replace(old, new))' "$@" <"$a"
}
patched 86790002 86f90002 >"$scratch/silent.cubin"                # STG to @!PT STG
patched 8679000207000000 8679000207000010 >"$scratch/stray.cubin" # STG, 1 MiB further

launch 64 "$random"
for on in gpu cpu; do
  expect 0 verify "$a" "$twin" --launch "$scratch/launch.json" --on $on
  shows "^hist8 \(sm_90\): same, back end: $([ $on = gpu ] && echo 'GPU \(Mock\)' || echo emulator)"
  expect 1 verify "$a" "$scratch/silent.cubin" --launch "$scratch/launch.json" --on $on
  shows 'args\[0\], u32 element 0: A has [0-9]+ .*B has .*the poison'
  expect 1 verify "$a" "$scratch/stray.cubin" --launch "$scratch/launch.json" --on $on
  shows 'B (fails|faults)'
done

expect 0 verify "$a" "$twin" --launch "$scratch/launch.json" --time --report "$scratch/report.json"
shows 'median time: A [0-9.]+ ms \(spread 0.0%\), B [0-9.]+ ms'
"$SASSFIX" verify "$a" "$twin" --launch "$scratch/launch.json" --time --report /dev/stdout |
  cmp -s - "$scratch/report.json" || fail "the report is not alone in its pipe"
cp "$twin" "$scratch/b.cubin"
expect 2 verify "$a" "$scratch/b.cubin" --report "$scratch/b.cubin"
same_files "$twin" "$scratch/b.cubin"
python3 -c 'import json, sys; report = json.load(sys.stdin); result, = report["results"]
assert report["verdict"] == "same" and result["time_b"]["median_ms"] > 0 and result["bytes_compared"] == 768' \
  <"$scratch/report.json"

# Without a GPU that can load the code, the emulator is the default, and asking for the GPU is undecided.
old=samples/cubins/hist8.sm_50.cubin
expect 0 verify "$old" samples/cubins/hist8.sm_35.cubin --launch "$scratch/launch.json"
shows 'back end: emulator'
expect 3 verify "$old" "$old" --launch "$scratch/launch.json" --on gpu
shows 'cannot load this sm_50 code'
CUDA_VISIBLE_DEVICES='' expect 3 verify "$a" "$twin" --launch "$scratch/launch.json" --time
shows 'no usable GPU'

# A rewrite for smaller blocks still runs larger ones, but has less room for dynamic shared memory.
expect 0 "$a" -o "$scratch/small.cubin" --block 16
expect 0 verify "$a" "$scratch/small.cubin"
shows 'refused more than 48128 bytes of dynamic shared memory'
sed 's/"args"/"shared_bytes": 48200, &/' "$scratch/launch.json" >"$scratch/greedy.json"
for on in gpu cpu; do
  expect 0 verify "$a" "$scratch/small.cubin" --launch "$scratch/launch.json" --on $on
  expect 1 verify "$a" "$scratch/small.cubin" --launch "$scratch/greedy.json" --on $on
  shows 'B (fails.*cuLaunchKernel|cannot be launched.*refuse.*1024 bytes of static)'
done

# A large launch is sampled, within the budget.
expect 0 verify "$a" "$twin" --launch samples/workloads/hist8.json --on cpu --steps 10000
shows 'ran [2-9] of 8192 blocks'
expect 3 verify "$a" "$twin" --launch samples/workloads/hist8.json --on cpu --steps 10
shows '--steps raises'
expect 0 verify "$a" "$twin" --launch samples/workloads/hist8.json --on cpu --blocks 2
shows 'ran 2 of 2 blocks'

# Data files lie beside the launch file.
head -c 512 "$a" >"$scratch/in put.bin"
launch 64 '"file": "in put.bin"'
expect 0 verify "$a" "$twin" --launch "$scratch/launch.json"

launch 8 "$random"
expect 3 verify "$a" "$twin" --launch "$scratch/launch.json" --on cpu
shows 'A faults on this launch'
launch 64 "$random" '{"i64": 2}'
expect 2 verify "$a" "$twin" --launch "$scratch/launch.json"
shows 'args\[2\] has 8 bytes, but that parameter of hist8 has 4'
expect 2 verify "$a" "$twin" --launch samples/workloads/gain8.json
shows 'no kernel named gain8'
expect 2 verify "$a" "$scratch/launch.json"
expect 2 verify "$a" "$twin" --time

# With no launch file.
expect 0 verify "$a" "$a"
shows '1 with identical code'
expect 1 verify "$a" "$scratch/silent.cubin"
shows 'made-up launch'
expect 1 verify "$a" samples/cubins/gain8.sm_90.cubin
shows 'only A has it'

# A launch can set a module's variable: here, a table of function pointers.
pointers=samples/cubins/func_pointer.sm_90.cubin
for on in gpu cpu; do
  sed 's/"args"/"globals": [{"name": "table", "count": 16, "fill": "constant", "value": 255}], &/' \
    samples/awkward/func_pointer.json >"$scratch/launch.json"
  expect 3 verify "$pointers" "$pointers" --launch "$scratch/launch.json" --on $on
  shows 'A (fails|faults) on this launch'
  sed -i 's/"table"/"chair"/' "$scratch/launch.json"
  expect 2 verify "$pointers" "$pointers" --launch "$scratch/launch.json" --on $on
  shows 'no variable named chair'
done

# A quiet rewrite still says why its exit code is 3.
launch 8 "$random"
CUDA_VISIBLE_DEVICES='' expect 3 "$a" -o "$scratch/out" --block 32 --verify --launch "$scratch/launch.json" -q
shows 'could not decide on 1 kernel.*; hist8: A faults on this launch'

# A fault of A is a verdict on the GPU too, so the output and the report are written.
rm "$scratch/out" "$scratch/report.json"
launch 64 "$random" '{"i32": 100}'
expect 3 "$a" -o "$scratch/out" --block 32 --verify --launch "$scratch/launch.json"
shows 'back end GPU \(Mock\): 0 the same, 0 different, 1 undecided'
expect 3 verify "$a" "$scratch/out" --launch "$scratch/launch.json" --time --report "$scratch/report.json"
lacks 'median time'
grep -q 'A fails on this launch' "$scratch/report.json" || fail "the report lacks the fault"

# Results that are in no buffer count too.
fixtures=tests/fixtures/validator
results=("$fixtures/results1.sm_90.cubin" "$fixtures/results2.sm_90.cubin")
for kernel in into_variable into_text agrees; do
  echo "{\"kernel\": \"$kernel\", \"grid\": 1, \"block\": 32, \"args\": [{\"buffer\": \"u32\", $random}]}" >"$scratch/$kernel.json"
done
for on in gpu cpu; do
  expect 1 verify "${results[@]}" --launch "$scratch/into_variable.json" --on $on -k into_variable
  shows 'variable (totals, byte 0|of the module)'
  expect 1 verify "${results[@]}" --launch "$scratch/into_text.json" --on $on -k into_text
  shows 'they print different text'
  expect 0 verify "${results[@]}" --launch "$scratch/agrees.json" --on $on -k agrees
  # So do changed kernels that the launch file does not name.
  expect 1 verify "${results[@]}" --launch "$scratch/agrees.json" --on $on
  shows '1 same, 2 different, 0 undecided; 2 with changed code had no launch'
done

# These kernels check themselves, and trap in an emulator that has clusters wrong.
clusters=$fixtures/clusters.sm_90.cubin
expect 0 verify "$clusters" "$clusters" --launch $fixtures/clusters.json --on cpu
shows 'ran 84 of 84 blocks'
expect 0 verify "$clusters" "$clusters" --launch $fixtures/clusters.json --on cpu --steps 4000 -k neighbours
shows 'ran (12|18|24) of 84 blocks'
expect 0 verify "$clusters" "$clusters" --launch $fixtures/clusters.json --on cpu --blocks 8 -k neighbours
shows 'ran 6 of 6 blocks'

# Rewrites with asserts, and with two and three versions, are decided with no launch file.
for sm in 35 50 90; do
  for source in samples/cubins/assert_call tests/fixtures/cubin/versions; do
    expect 0 "$source.sm_$sm.cubin" -o "$scratch/out" --no-verify --min-gain 0 --block 64 --force shared,merge
    expect 0 verify "$source.sm_$sm.cubin" "$scratch/out"
  done
done
