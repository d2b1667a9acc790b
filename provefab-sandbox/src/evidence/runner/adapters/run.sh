#!/bin/sh
# Runs the test command in $1 so that whichever runner it starts, through whatever scripts and
# wrappers, reports into $PROVEFAB_RUN. Further arguments are places to look for JUnit XML in.
PROVEFAB_ADAPTERS=${0%/*}
export PROVEFAB_ADAPTERS
. "$PROVEFAB_ADAPTERS/variables.sh"
script=$1
shift

PATH="$PROVEFAB_ADAPTERS/bin:$PATH" sh -c "$script"
code=$?

for report in "$PROVEFAB_RUN"/*.report; do
    [ -e "$report" ] && exit $code
done
find . "$@" \( -name node_modules -o -name .git -o -name site-packages \) -prune -o \
    -type f -name '*.xml' -newer "$PROVEFAB_RUN/started" -exec sh -c '
        count=0
        for file; do
            count=$((count + 1))
            { printf "%s\n" "$file"; cat "$file"; } >"$PROVEFAB_RUN/$$-$count.junit.report"
        done' sh {} + 2>/dev/null
exit $code
