#!/usr/bin/env bash
# Node 24, which the agent CLIs need. It runs first, because other scripts call npm.
set -euo pipefail
version=24
prefix="$PROVEFAB_TEST_TOOLS/node-$version"
if ! "$prefix/bin/node" --version >/dev/null 2>&1; then
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "nodejs=$version"
fi
mkdir -p "$PROVEFAB_TEST_TOOLS/bin"
ln -sf "$prefix"/bin/{node,npm,npx} "$PROVEFAB_TEST_TOOLS/bin/"
