#!/usr/bin/env bash
# scripts/check_layout.py accepts src/, and finds each kind of fault.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# expect_fault FOLDER LINE MESSAGE
expect_fault() {
  rm -rf "$scratch/src"
  mkdir -p "$scratch/src/$1"
  echo "$2" >"$scratch/src/$1/file.c"
  if python3 scripts/check_layout.py "$scratch/src" 2>"$scratch/errors"; then
    echo "accepted in $1: $2"
    exit 1
  fi
  grep -F "file.c:1: $3" "$scratch/errors"
}

python3 scripts/check_layout.py
expect_fault decoder '#include "program/cfg.h"' 'decoder may not include program'
expect_fault rewriter/ir '#include "rewriter/rewrite.h"' 'rewriter/ir may not include rewriter'
expect_fault unlisted '' 'unlisted has no place'
expect_fault rewriter/passes/stack 'if (arch->sm < 90)' '"->sm" names an architecture'
expect_fault rewriter/analysis 'case FAMILY_VOLTA:' '"FAMILY_VOLTA" names an architecture'
