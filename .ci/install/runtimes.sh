#!/usr/bin/env bash
# The outside sandbox runtimes: SRT with the programs that it calls, and Podman with a root folder
# that the tests import as an image, because they reach no image registry.
set -euo pipefail
export PATH="$PROVEFAB_TEST_TOOLS/bin:$PATH"
prefix="$PROVEFAB_TEST_TOOLS/runtimes-1"

if [ ! -e "$prefix/installed" ]; then
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix/linux" --channel conda-forge \
    bubblewrap=0.11.1 socat=1.8.1.3 ripgrep
  npm install --global --prefix "$prefix/srt" --no-audit --no-fund --loglevel error \
    @anthropic-ai/sandbox-runtime@0.0.84
  touch "$prefix/installed"
fi
ln -sf "$prefix"/linux/bin/{bwrap,socat,rg} "$prefix/srt/bin/srt" "$PROVEFAB_TEST_TOOLS/bin/"

if ! { command -v podman && command -v runc; } >/dev/null; then
  apt-get update --quiet=2
  DEBIAN_FRONTEND=noninteractive apt-get install --quiet=2 --yes --no-install-recommends podman runc uidmap
fi

if [ ! -e "$prefix/image.tar" ]; then
  programs=$(for name in sh bash perl cat chmod cmp cp env find grep head id ln ls mkdir mknod mv rm sed \
    seq setsid sleep sort stat touch tr truncate wc yes; do echo "/usr/bin/$name"; done)
  # shellcheck disable=SC2086
  libraries=$(ldd $programs | grep -o '\s/[^ ]*' | sort -u)
  root=$(mktemp -d)
  mkdir -p "$root"/{etc,tmp,usr/bin}
  ln -s usr/bin "$root/bin"
  # shellcheck disable=SC2086
  cp --parents --dereference --recursive $programs $libraries /usr/lib/*/perl-base "$root"
  chmod 755 "$root"
  tar --create --file "$prefix/image.tar" --directory "$root" .
  rm -r "$root"
fi
