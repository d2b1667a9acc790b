# A scripted agent. The folder $1 holds a script and an answer for each stage.
set -eu
prompt=$(cat)
script=$1
. "$script/$PROVEFAB_STAGE.sh"
cat "$script/$PROVEFAB_STAGE.json"
