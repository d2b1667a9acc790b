# Runs `cargo test` with every target, no colours and its build messages as JSON.
toolchain=
case $1 in +*) toolchain=$1 && shift ;; esac
while case $1 in -q | --quiet | --offline | --locked | --frozen) ;; *) false ;; esac do shift; done
case " $* " in
" fmt "* | " clippy "* | " audit "* | " deny "*) exit 0 ;;
*" --no-run "* | *" --list "*) exec cargo $toolchain "$@" ;;
" test "* | " t "*) shift ;;
*) exec cargo $toolchain "$@" ;;
esac

run=$PROVEFAB_RUN
unset PROVEFAB_RUN
keep_going=--no-fail-fast
[ -n "$PROVEFAB_BAIL" ] && keep_going=
divider=-- kind=any takes_value=
for word; do
    shift
    [ -n "$takes_value" ] && takes_value= && continue
    case $word in
    --color | --format | --message-format) takes_value=yes && continue ;;
    -q | --quiet | --locked | --frozen | --no-fail-fast | --exact | --nocapture | --no-capture) continue ;;
    --show-output | --color=* | --format=* | --message-format=*) continue ;;
    --doc) kind=doc ;;
    --lib | --bins | --tests | --all-targets | --test | --bin) kind=compiled ;;
    --) divider= ;;
    esac
    set -- "$@" "$word"
done

# cargo_test NAME ARGUMENT...
cargo_test() {
    report="$run/$$-$1.cargo.report"
    shift
    printf '%s\n' "$PWD" >"$report"
    CARGO_TERM_COLOR=never CARGO_TERM_QUIET=false RUST_TEST_NOCAPTURE=0 RUST_BACKTRACE=0 \
        cargo $toolchain test $keep_going --message-format=json "$@" >>"$report" 2>&1
    printf '\nprovefab: exit %s\n' $? >>"$report"
}

if [ -e "$run/cargo.select" ]; then
    { read -r targets && read -r names && read -r items; } <"$run/cargo.select"
    set -f
    [ $kind = compiled ] && targets=
    [ -n "$names" ] && [ $kind != doc ] && cargo_test some $targets "$@" $divider --exact $names
    [ -n "$items" ] && [ $kind = any ] && cargo_test doc --doc "$@" $divider $items
    [ -n "$items" ] && [ $kind = doc ] && cargo_test doc "$@" $divider $items
else
    cargo_test all "$@"
fi
exit 0
