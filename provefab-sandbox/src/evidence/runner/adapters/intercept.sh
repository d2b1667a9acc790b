#!/bin/sh
# Stands first on PATH under the name of each program that may run tests. The first runner in a
# chain of processes unsets PROVEFAB_RUN, so programs that its tests start are left alone.
here=${0%/*} program=${0##*/}
rest=":$PATH:"
while :; do
    case $rest in
    *":$here:"*) rest="${rest%%":$here:"*}:${rest#*":$here:"}" ;;
    *) break ;;
    esac
done
rest=${rest#:}
PATH=${rest%:}

[ "$program" = python ] && ! command -v python >/dev/null && program=python3
[ -z "$PROVEFAB_RUN" ] && exec "$program" "$@"
case $program in
cargo | go) . "$here/../$program.sh" ;;
# The command may have set the variables anew, as `cross-env NODE_OPTIONS=...` does.
node | python | python3 | pytest) . "$here/../variables.sh" ;;
# Any other name is a linter's. It runs no test, and would object to probes and planted failures.
*) exit 0 ;;
esac
# Beside our reporter, Node wants a destination for the command's own.
case "$program $*" in
*--test-reporter-destination*) ;;
node*" --test-reporter"*) NODE_OPTIONS="$NODE_OPTIONS --test-reporter-destination=stdout" ;;
esac
exec "$program" "$@"
