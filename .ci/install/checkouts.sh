#!/usr/bin/env bash
# git-lfs, and the PostgreSQL that a repository's services are tested with.
set -euo pipefail
prefix="$PROVEFAB_TEST_TOOLS/checkouts-1"
if [ ! -e "$prefix/installed" ]; then
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
    git-lfs=3.7.1 "postgresql=17"
  touch "$prefix/installed"
fi
mkdir -p "$PROVEFAB_TEST_TOOLS/bin"
ln -sf "$prefix/bin/git-lfs" "$PROVEFAB_TEST_TOOLS/bin/"
