# Completion for tenon and tenon-gen. Commands and options are read from their own --help.

# The words that start the lines under a heading such as "Commands:".
_tenon_listed() {
    "$@" --help 2>/dev/null | sed -n -E '/^(Commands|Views):/,/^$/s/^ {2,3}([a-z][a-z-]*).*/\1/p'
}

_tenon() {
    local word=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") choices
    ((COMP_CWORD == 1)) || command+=("${COMP_WORDS[1]}")

    if [[ $word == -* ]]; then
        choices=$("${command[@]}" --help 2>/dev/null | grep -o -E -e '--[a-z][a-z-]*' | sort -u)
    elif ((COMP_CWORD == 1)) || [[ $COMP_CWORD == 2 && ${COMP_WORDS[1]} == trace ]]; then
        choices=$(_tenon_listed "${command[@]}")
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o default -F _tenon tenon tenon-gen
