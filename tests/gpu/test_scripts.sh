#!/usr/bin/env bash
# What the GPU test scripts can do without CUDA or a GPU.
set -euo pipefail
export SASSFIX=${SASSFIX:-$PWD/build/sassfix}
PYTHONPATH=scripts python3 -m unittest discover --start-directory tests/gpu
