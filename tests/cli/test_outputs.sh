#!/usr/bin/env bash
# No output damages an input, another output or a log.
source tests/support/cli.sh
cp samples/cubins/ushort4_pack.sm_50.cubin "$scratch/in"
cp tests/fixtures/tune/profile.json "$scratch/profile"
cd "$scratch"
expect 0 in -o out --report report
expect 0 verify in out --report verified
"$SASSFIX" dis --edit in >text

# appends EXPECTED ARGS...: where the last argument is an option that takes a file.
# shellcheck disable=SC2129
appends() {
  echo earlier >log
  "$SASSFIX" "${@:2}" /dev/stdout >>log 2>output
  "$SASSFIX" "${@:2}" /dev/stderr 2>>log >output
  { "$SASSFIX" "${@:2}" /dev/fd/7 >output && echo later >&7; } 7>>log
  same_files log <(echo earlier && cat "$1" "$1" "$1" && echo later)
  { echo earlier && "$SASSFIX" "${@:2}" /dev/stdout && echo later; } >log
  same_files log <(echo earlier && cat "$1" && echo later)
}
appends out in -o
appends report in -o /dev/null --report
appends verified verify in out --report
appends in as text --into in -o

mkdir capture
echo data | tee capture/data.bin >absolute.bin
cat >capture/launches.json <<END
{"launches": [{"kernel": "k", "grid": 1, "block": 1, "args": [{"buffer": "u8", "file": "data.bin"}],
               "globals": [{"name": "g", "file": "$PWD/absolute.bin"}]}]}
END
ln -s capture/data.bin soft
ln capture/data.bin hard
ln -s unmade dangling
inputs() { cat in out text profile capture/* absolute.bin; }
inputs >before

refused() {
  expect 2 "$@"
  shows 'would overwrite'
  same_files before <(inputs)
}
for input in capture/launches.json capture/data.bin absolute.bin soft hard; do
  refused in --verify --launch capture -o $input
  refused in --verify --launch capture/launches.json -o new --report $input
  refused verify in out --launch capture --report $input
  refused tune in --launch capture -o $input
  refused tune in --launch capture --save $input
done
refused in --profile profile -o profile
refused in -o new --report in
refused verify in out --report out
refused tune in --launch capture --save in
refused in -o unmade --report dangling
refused in -o dangling --report unmade
refused as text --into in -o text
# shellcheck disable=SC2094
{
  refused as - --into in -o text <text
  refused in -o /dev/fd/7 7>>in
}
[[ ! -e new && ! -e unmade ]] || fail "a refused run wrote a file"
