#!/usr/bin/env bash
# Usage: compile.sh COMPILER ARGUMENT...
# Compiles through ccache. pip gives each build's requirements a folder with a random name, which
# would make every file that includes one of them miss, so they are reached by a link that stays put.
set -euo pipefail

arguments=()
for argument in "$@"; do
  if [[ $argument =~ ^(-I)?(/.*/site-packages)/((nanobind|tvm_ffi)/.*)$ ]]; then
    ln -sfn "${BASH_REMATCH[2]}" "$CCACHE_DIR/site"
    argument=${BASH_REMATCH[1]}$CCACHE_DIR/site/${BASH_REMATCH[3]}
  fi
  arguments+=("$argument")
done
exec ccache "${arguments[@]}"
