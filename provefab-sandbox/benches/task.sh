#!/bin/sh
# The git steps, baseline and gate run of one task, with no sandbox: task.sh CLONE SCRATCH BRANCH GATE
set -eu
cd "$1"
git worktree add -q --detach "$2/baseline"
(cd "$2/baseline" && sh -c "$4")
git worktree add -q --detach "$2/task"
cd "$2/task"
echo "$3" >>0/0
echo "$3" >added
git add -A
git commit -qm "$3"
git worktree add -q --detach "$2/gates"
(cd "$2/gates" && sh -c "$4")
git diff HEAD~ >/dev/null
git branch "$3"
cd "$1"
for tree in baseline task gates; do git worktree remove --force "$2/$tree"; done
