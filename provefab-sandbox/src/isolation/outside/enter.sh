# Runs a command inside an outside runtime, and reports how it ended. That runtime's own exit code
# cannot tell its failure from the command's.
report=$1 in_container=$2 folder=$3 relay=$4 door=$5 ports=$6
shift 6

if [ -n "$ports" ]; then
  if ! command -v perl >/dev/null; then
    echo "a command that uses the network needs perl in the sandbox: install it there" >&2
    exit 1
  fi
  LC_ALL=C perl -e "$relay" "$door" "$ports" </dev/null || exit
fi
# A core file would land in the tree, and be taken for part of the change.
ulimit -c 0
cd "$folder" || exit
echo started >"$report" || exit

(
  set -- "$PROVEFAB_START" "$PATH" "$in_container" "$@"
  if [ -n "$3" ]; then
    unset PROVEFAB_START
    eval "$1"
    # The image keeps its variables, and its programs.
    [ "$PATH" = "$2" ] || PATH=$PATH:$2
  else
    unset $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p')
    eval "$1"
  fi
  shift 3
  exec "$@"
)
code=$?

# counted KEY FILE...: with no new process, since there may be none to be had.
counted() {
  wanted=$1
  shift
  for file; do
    [ -r "/sys/fs/cgroup/$file" ] || continue
    while read -r key count; do
      [ "$key" = "$wanted" ] && [ "$count" != 0 ] && return 0
    done <"/sys/fs/cgroup/$file"
  done
  return 1
}
ending=$code
if [ -n "$in_container" ]; then
  counted max pids.events pids/pids.events && ending=processes
  counted oom_kill memory.events memory/memory.oom_control && ending=memory
fi
echo "$ending" >"$report"
exit "$code"
