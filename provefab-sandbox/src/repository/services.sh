# Starts each service, waits until it is ready, and becomes the command:
#   MARK SECONDS [COMMAND READY]... -- PROGRAM [ARGUMENT]...
# With a MARK, a service that fails is reported after it, and the program does not run.
mark=$1
seconds=$2
shift 2
state=$(mktemp -d) || exit
mkfifo "$state/news" || exit
# Whatever happens first is written to this pipe, so a `ready` that hangs is no different.
exec 9<>"$state/news"
(sleep "$seconds" && echo "was not ready after $seconds seconds" >&9) </dev/null >/dev/null 2>&1 &
clock=$!
number=0
while [ "$1" != -- ]; do
    number=$((number + 1))
    log=$state/$number
    # The outer subshells end at once, so the program has no child that it did not start.
    (
        (sh -c "$1" 9>&- || echo "exited with $?" >&9) &
        (
            until sh -c "$2" >"$log.ready" 2>&1 9>&-; do sleep 0.05; done
            echo ready >&9
        ) &
    ) </dev/null >"$log" 2>&1
    read -r news <&9
    if [ "$news" != ready ]; then
        {
            printf '%sthe service `%s` %s. It printed:\n' "${mark:+$mark: }" "$1" "$news"
            tail -c 1500 "$log"
            printf '\n`%s` printed:\n' "$2"
            tail -c 500 "$log.ready" 2>/dev/null
        } >&2
        [ -z "$mark" ] || exit 125
        while [ "$1" != -- ]; do shift 2; done
        break
    fi
    shift 2
done
shift
{ kill "$clock" && wait "$clock"; } 2>/dev/null
exec "$@" 9>&-
