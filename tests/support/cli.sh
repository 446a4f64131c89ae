# Sourced by the command-line tests: a scratch folder and a few assertions.
# shellcheck shell=bash
set -euo pipefail
SASSFIX=${SASSFIX:-$PWD/build/sassfix}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "line ${BASH_LINENO[-2]}: $*" >&2
  cat "$scratch/output" >&2 || true
  exit 1
}

# expect STATUS ARGS...: runs sassfix, keeping both of its streams for `shows`.
expect() {
  local status=0
  "$SASSFIX" "${@:2}" >"$scratch/output" 2>&1 || status=$?
  ((status == $1)) || fail "sassfix ${*:2}: exit $status, expected $1"
}

shows() { grep -Eq -- "$1" "$scratch/output" || fail "output lacks /$1/"; }
lacks() { ! grep -Eq -- "$1" "$scratch/output" || fail "output has /$1/"; }
same_files() { cmp -s "$1" "$2" || fail "$1 and $2 differ"; }
