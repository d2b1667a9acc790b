# Stands in for a coding agent: gives the answers that are stored in the folder $1. The first attempt
# mends the bug, but its test passes on the old code too. The second has a test that proves the fix.
set -eu
answer=$PROVEFAB_STAGE
if [ "$answer" = implement ]; then
    if cmp -s "$1/first.rs" src/lib.rs; then answer=second; else answer=first; fi
    cat "$1/$answer.rs" >src/lib.rs
fi
cat "$1/$answer.json"
