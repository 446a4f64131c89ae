#!/usr/bin/env bash
# fetch_vendor_code.sh DIR [PART...]: puts NVIDIA's tools and code under DIR, and installs nothing.
# Needs Debian 12 and micromamba. What DIR already has is kept. The parts, all by default:
#   tools      bin/{ptxas,nvdisasm,cuobjdump}-11.8 and bin/{nvdisasm,cuobjdump}-{12.9,13}
#   corpus     corpus/{9.2,11.8}/*.cubin: all of five NPP libraries
#   libraries  libraries/{9.2,11.8}/*.cubin: every tenth cubin of the maths libraries, for each architecture
#   variants   variants/11.8/*.cubin: the rare instructions of PTX, which compile_variants.py compiles
set -euo pipefail
mkdir -p "${1:?usage: fetch_vendor_code.sh DIR [tools] [corpus] [libraries] [variants]}"
top=$(realpath "$1")
shift
(($#)) || set -- tools corpus libraries variants
scratch=$(mktemp -d "$top/fetch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# CUDA 11.8 is in Debian's non-free component, which gets package lists of its own here.
from_debian() { # PACKAGE FOLDER
  local options=(-qq -o "Dir::Etc::SourceParts=$scratch/sources" -o "Dir::State::Lists=$scratch/lists"
    -o APT::Sandbox::User=root)
  if mkdir "$scratch/sources" 2>/dev/null; then
    mkdir -p "$scratch/lists/partial"
    sed '/^Components:/c Components: non-free' /etc/apt/sources.list.d/debian.sources \
      >"$scratch/sources/cuda.sources"
    apt-get "${options[@]}" update
  fi
  env -C "$scratch" apt-get "${options[@]}" download "$1"
  dpkg-deb --extract "$scratch/$1"_*.deb "$2"
  rm "$scratch/$1"_*.deb
}

from_conda_forge() { # FOLDER PACKAGE...
  [[ -d $1/conda-meta ]] || micromamba create --yes --quiet --no-deps -c conda-forge -p "$@" >/dev/null
}

# cuobjdump finds nvdisasm through PATH.
add_command() { # NAME-RELEASE FOLDER
  printf '%s\n' '#!/bin/sh' "PATH=\"$2:\$PATH\" exec ${1%-*} \"\$@\"" >"$top/bin/$1"
  chmod +x "$top/bin/$1"
}

fetch_tools() {
  mkdir -p "$top/bin"
  if [[ ! -x $top/bin/cuobjdump-11.8 ]]; then
    from_debian nvidia-cuda-toolkit "$top/cuda-11.8"
    for tool in ptxas nvdisasm cuobjdump; do add_command $tool-11.8 "$top/cuda-11.8/usr/bin"; done
  fi
  for release in 12.9 13; do
    [[ -x $top/bin/cuobjdump-$release ]] && continue
    from_conda_forge "$top/cuda-$release" cuda-{nvdisasm,cuobjdump}=$release
    for tool in nvdisasm cuobjdump; do add_command $tool-$release "$top/cuda-$release/bin"; done
  done
}

extract_every() { # STEP LIBRARY FOLDER
  local names
  names=$("$top/bin/cuobjdump-11.8" --list-elf "$2" |
    awk -F'[ .]' -v step="$1" 'seen[$(NF - 1)]++ % step == 0' | sed 's/.* //' | paste -sd,)
  mkdir -p "$3"
  env -C "$3" "$top/bin/cuobjdump-11.8" --extract-elf "$names" "$2" >/dev/null
}

fetch_cubins() { # PART STEP PACKAGE...
  [[ -d $top/$1 ]] && return
  fetch_tools
  from_conda_forge "$top/cuda-9.2" cudatoolkit=9.2.148
  for package in "${@:3}"; do
    local name=${package%%[0-9]*} abi=${package##*[a-z]}
    extract_every "$2" "$top/cuda-9.2/lib/$name.so" "$scratch/$1/9.2"
    from_debian "$package" "$scratch/package"
    extract_every "$2" "$scratch/package/usr/lib/x86_64-linux-gnu/$name.so.$abi" "$scratch/$1/11.8"
    rm -r "$scratch/package"
  done
  mv "$scratch/$1" "$top/$1"
}

compile_variants() {
  [[ -d $top/variants ]] && return
  fetch_tools
  python3 "$(dirname "$0")/compile_variants.py" --ptxas "$top/bin/ptxas-11.8" "$scratch/variants/11.8"
  mv "$scratch/variants" "$top/variants"
}

for part; do
  case $part in
  tools) fetch_tools ;;
  corpus) fetch_cubins corpus 1 libnppial11 libnppicc11 libnppidei11 libnppim11 libnppist11 ;;
  libraries) fetch_cubins libraries 10 libcublas11 libcufft10 libcurand10 libcusolver11 libcusparse11 ;;
  variants) compile_variants ;;
  *) echo "fetch_vendor_code.sh: unknown part '$part'" >&2 && exit 2 ;;
  esac
done
