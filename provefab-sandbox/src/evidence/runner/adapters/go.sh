# Runs `go test` with its events as JSON, and none of its results from the cache.
case $1 in
vet) exit 0 ;;
test) shift ;;
*) exec go "$@" ;;
esac

run=$PROVEFAB_RUN
unset PROVEFAB_RUN
pattern= packages=
[ -e "$run/go.select" ] && { read -r pattern && read -r packages; } <"$run/go.select"
set -f
ours="-json -count=1 -failfast=${PROVEFAB_BAIL:-false} ${PROVEFAB_LENIENT:+-vet=off}"
ours="$ours ${pattern:+-run=$pattern}"
for word; do
    shift
    case $word in
    ./...) set -- "$@" ${packages:-./...} ;;
    -args) set -- "$@" $ours -args && ours= ;;
    *) set -- "$@" "$word" ;;
    esac
done

report="$run/$$.go.report"
printf '%s\n' "$PWD" >"$report"
go test "$@" $ours >>"$report" 2>&1
printf '\nprovefab: exit %s\n' $? >>"$report"
exit 0
