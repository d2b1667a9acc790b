#!/usr/bin/env bash
# The package managers and toolchains that stack detection is tested with.
set -euo pipefail
prefix="$PROVEFAB_TEST_TOOLS/stacks-1"
if [ ! -e "$prefix/installed" ]; then
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix/go" --channel conda-forge "go-nocgo=1.26"
  python3 -m venv "$prefix/python"
  "$prefix/python/bin/pip" install --quiet uv==0.14.0 poetry==2.5.4
  npm install --silent --global --prefix "$prefix/node" pnpm@10.34.11 yarn@1.22.22
  touch "$prefix/installed"
fi
mkdir -p "$PROVEFAB_TEST_TOOLS/bin"
ln -sf "$prefix"/go/bin/go "$prefix"/python/bin/{uv,poetry} "$prefix"/node/bin/{pnpm,yarn} \
  "$PROVEFAB_TEST_TOOLS/bin/"
