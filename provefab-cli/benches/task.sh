#!/bin/sh
# One task's git steps, baseline and gate run, with no sandbox, store, agents or API calls.
# In a clone: task.sh SCRATCH BRANCH EDIT GATE [REMOTE]
set -eu
scratch=$1 branch=$2 edit=$3 gate=$4 remote=${5:-}
base=HEAD
if [ -n "$remote" ]; then
    git fetch -q "$remote" trunk
    base=FETCH_HEAD
fi
base=$(git rev-parse "$base")

git worktree add -q --detach "$scratch/baseline" "$base"
(cd "$scratch/baseline" && sh -c "$gate")

git worktree add -q --detach "$scratch/task" "$base"
commit=$(cd "$scratch/task" && sh -c "$edit" && git add -A && git commit -qm "$branch" && git rev-parse HEAD)

git worktree add -q --detach "$scratch/gates" "$commit"
(cd "$scratch/gates" && sh -c "$gate")
git diff "$base" "$commit" >/dev/null

if [ -n "$remote" ]; then
    git push -q "$remote" "$commit:refs/heads/$branch"
else
    git branch "$branch" "$commit"
fi
for tree in baseline task gates; do git worktree remove --force "$scratch/$tree"; done
