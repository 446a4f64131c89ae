#!/usr/bin/env bash
# check_apps.sh PREFIX: takes samples/apps through their workflows on a GPU, with sassfix installed in PREFIX.
prefix=$(realpath "$1")
SASSFIX=$prefix/bin/sassfix
source tests/support/cli.sh
apps=$PWD/samples/apps
cd "$scratch"

# build APP FOLDER [CMAKE OPTIONS]
build() {
  { cmake -S "$apps/$1" -B "$2" -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$prefix" "${@:3}" &&
    cmake --build "$2"; } >output 2>&1 || fail "cannot build $1"
}

# beats_original NAME PROGRAM
beats_original() {
  local result
  mapfile -t result < <("$2")
  echo "$1: ${result[*]}"
  [[ ${result[0]} == "${original[0]}" ]] || fail "$1: the results differ"
  ((${result[1]#* } * 10 < ${original[1]#* } * 9)) || fail "$1: it is not faster"
}

build cmake app
mapfile -t original < <(app/video_modes)
echo "original: ${original[*]}"
cp app/video_modes finished

expect 0 capture -o "my capture" -- app/video_modes
shows 'recorded 2 launches'
grep -q frame_weights "my capture/launches.json" || fail "the constant variable was not recorded"
expect 0 tune finished --launch "my capture" -o tuned --save "my profile"
cat output
expect 0 verify finished tuned --launch "my capture"
beats_original "executable, tuned" ./tuned

build cmake app -DPROFILE="$PWD/my profile"
beats_original "rebuilt with the profile" app/video_modes

build cmake launched -DCMAKE_CUDA_COMPILER_LAUNCHER="$SASSFIX;cc;--strict;--profile;$PWD/my profile"
beats_original "compiler launcher" launched/video_modes

expect 0 finished -o rewritten --block 128
beats_original "executable, --block 128" ./rewritten

build nvrtc nvrtc
nvrtc/compile_and_rewrite | tee output
shows ': changed'
LD_LIBRARY_PATH=$prefix/lib:${LD_LIBRARY_PATH:-} python3 "$apps/python/rewrite_cupy_kernel.py" | tee output
shows 'changed 1 of 1'
