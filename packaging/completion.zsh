#compdef sassfix
# Commands and options come from the program's own --help. Everything else completes as a file name.
local -a known chosen
known=(${(f)"$($words[1] --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')"})
(( CURRENT > 2 && ${known[(Ie)$words[2]]} )) && chosen=($words[2])
if [[ $PREFIX == -* ]]; then
  compadd -- ${(f)"$($words[1] $chosen --help | sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')"}
else
  (( CURRENT == 2 )) && compadd -a known
  _files
fi
