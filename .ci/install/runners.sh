#!/usr/bin/env bash
# The test runners that evidence is tested with. They stay off PATH, because a project brings its
# own: tests use runners/python as a virtual environment and runners/node/*/node_modules as
# installed dependencies. nose2 is the runner that is read through JUnit XML. Go is in stacks.sh.
set -euo pipefail
export PATH="$PROVEFAB_TEST_TOOLS/bin:$PATH"

from_pypi=(pytest==9.2.0 django==5.2.20 nose2==0.16.0)
from_npm=(vitest@5.1.2 jest@30.5.2 "mocha@12.0.3 tsx@4.23.18" tape@5.12.0)
folder=$PROVEFAB_TEST_TOOLS/runners
wanted="${from_pypi[*]} ${from_npm[*]}"

if [ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ]; then
    rm -rf "$folder"
    python3 -m venv "$folder/python"
    "$folder/python/bin/pip" install --quiet "${from_pypi[@]}"
    for packages in "${from_npm[@]}"; do
        read -ra names <<<"$packages"
        npm install --prefix "$folder/node/${packages%%@*}" --no-audit --no-fund --loglevel error \
            "${names[@]}"
    done
    echo "$wanted" >"$folder/installed"
fi
