#!/usr/bin/env bash
# The agent CLIs, each in a folder of its own. The oldest supported Codex stays off PATH.
set -euo pipefail
export PATH="$PROVEFAB_TEST_TOOLS/bin:$PATH"

# install FOLDER PACKAGE@VERSION
install() {
  local prefix="$PROVEFAB_TEST_TOOLS/agents/$1"
  [ "$(cat "$prefix/installed" 2>/dev/null)" = "$2" ] && return
  rm -rf "$prefix"
  npm install --global --prefix "$prefix" --no-audit --no-fund --loglevel error "$2"
  echo "$2" >"$prefix/installed"
}

install codex @openai/codex@0.177.4
install codex-oldest @openai/codex@0.162.1
install pi @earendil-works/pi-coding-agent@1.11.0
install claude @anthropic-ai/claude-code@2.1.358
for agent in codex pi claude; do
  ln -sf "$PROVEFAB_TEST_TOOLS/agents/$agent/bin/$agent" "$PROVEFAB_TEST_TOOLS/bin/"
done
