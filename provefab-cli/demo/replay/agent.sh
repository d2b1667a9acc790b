# Stands in for a coding agent: gives the answer for the stage that is stored in the folder $1.
set -eu
if [ "$PROVEFAB_STAGE" = implement ]; then
    cat "$1/lib.rs" >src/lib.rs
fi
cat "$1/$PROVEFAB_STAGE.json"
