#!/bin/sh
# The runs, trials and rebuilds of `verify`, one after another, in one copy of the checkout, with
# no sandbox and without reading the results. In a clone whose change is not committed:
# verify.sh COPY SOURCE_FILE TEST_FILE ALL_TESTS THE_NEW_TEST PLANT
set -eu
copy=$1 source=$2 tests=$3 all=$4 one=$5 plant=$6
checkout=$PWD
cp -a . "$copy"
cd "$copy"

old() { git show "HEAD:$1" >"$1"; }
new() { cat "$checkout/$1" >"$1"; }
passes() { sh -c "$1" >/dev/null 2>&1; }
fails() { if passes "$1"; then exit 1; fi; }

passes "$all"                         # after, and two more trials
passes "$one"
passes "$one"
old "$source" && fails "$all"         # before, and two more trials
fails "$one"
fails "$one"
old "$tests" && passes "$all"         # baseline
new "$source" && passes "$all"        # replay
new "$tests" && sed -i "$plant" "$tests" && fails "$one" # a planted failure is reported
rm -rf "$copy"
