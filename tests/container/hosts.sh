# Sourced by the tests of host files: builds those of make_hosts.sh in the scratch folder, and enters it.
# shellcheck shell=bash
source tests/support/cli.sh
regrow=$(dirname "$SASSFIX")/regrow
tests/container/make_hosts.sh "$scratch"
cd "$scratch" || exit
touch output

generations() { "$regrow" "$1" | cut -d: -f2 | tr -d '\n'; }
# loads PROGRAM GENERATIONS: of the two cubins in each of its fatbins
loads() {
  LD_LIBRARY_PATH=. "./$1" >loaded.fatbin || fail "$1 does not run ${case:-}"
  [[ $(generations loaded.fatbin) == "$2" ]] || fail "$1 loads $(generations loaded.fatbin), not $2 ${case:-}"
}
lists() { [[ $(generations "$1") == "$2" ]] || fail "$1 lists $(generations "$1"), not $2 ${case:-}"; }
size() { stat -c %s "$1"; }
