#!/usr/bin/env bash
# The linters and type checkers for the Python and JavaScript files.
set -euo pipefail

from_pypi=(ruff==0.17.8 mypy==2.5.0)
from_npm=(oxlint@1.100.0 typescript@7.1.2 @types/node@20.9.5)
folder=$PROVEFAB_TEST_TOOLS/linters
wanted="${from_pypi[*]} ${from_npm[*]}"

if [ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ]; then
    rm -rf "$folder"
    python3 -m venv "$folder/python"
    "$folder/python/bin/pip" install --quiet "${from_pypi[@]}"
    npm install --prefix "$folder" --no-audit --no-fund --loglevel error "${from_npm[@]}"
    echo "$wanted" >"$folder/installed"
fi
ln -sf "$folder"/python/bin/{ruff,mypy} "$folder"/node_modules/.bin/{oxlint,tsc} "$PROVEFAB_TEST_TOOLS/bin/"
