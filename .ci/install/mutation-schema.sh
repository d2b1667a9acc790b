#!/bin/sh
# The schema that `verify --mutation-report` is checked against.
set -eu
version=3.8.4
mkdir -p "${PROVEFAB_TEST_TOOLS:?}/mutation-schema"
cd "$PROVEFAB_TEST_TOOLS/mutation-schema"
if [ ! -s "$version.json" ]; then
    archive=$(npm pack --silent "mutation-testing-report-schema@$version")
    tar -xzOf "$archive" package/dist/src/mutation-testing-report-schema.json >schema.part
    mv schema.part "$version.json"
    rm "$archive"
fi
