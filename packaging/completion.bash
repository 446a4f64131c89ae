# shellcheck shell=bash
# Commands and options come from the program's own --help. Everything else completes as a file name.
_sassfix() {
  local word=${COMP_WORDS[COMP_CWORD]} commands words command=()
  commands=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
  if ((COMP_CWORD > 1)) && grep -Fqx -- "${COMP_WORDS[1]}" <<<"$commands"; then
    command=("${COMP_WORDS[1]}")
  fi
  if [[ $word == -* ]]; then
    words=$("$1" "${command[@]}" --help | sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  elif ((COMP_CWORD == 1)); then
    mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word"; compgen -f -- "$word")
  fi
}
complete -o default -o filenames -F _sassfix sassfix
