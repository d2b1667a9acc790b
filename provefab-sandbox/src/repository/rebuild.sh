# Runs the set-up command $1 again. The other arguments are the tracked files that set-up rewrites,
# and are put back afterwards, as they are for the baseline.
script=$1
shift
kept=$(mktemp -d) || exit
number=0
for path; do
    number=$((number + 1))
    [ ! -f "$path" ] || cp -- "$path" "$kept/$number" || exit
done
sh -c "$script"
status=$?
[ $status = 0 ] || echo "The set-up command \`$script\` failed as it built this code again." >&2
number=0
for path; do
    number=$((number + 1))
    if [ -f "$kept/$number" ]; then
        cmp -s -- "$kept/$number" "$path" || cp -- "$kept/$number" "$path" || exit
    elif [ -f "$path" ]; then
        rm -- "$path" || exit
    fi
done
exit $status
