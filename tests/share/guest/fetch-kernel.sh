#!/usr/bin/env bash
# Usage: tests/share/guest/fetch-kernel.sh FILE
# Unpacks Debian's kernel that has dma-heap and udmabuf built in, as FILE. Nothing is installed.
set -euo pipefail

package=linux-image-6.12-cloud-amd64
kernel=$(realpath -m "$1")
mkdir -p "$(dirname "$kernel")"
work=$(mktemp -d "$kernel.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

# The package is empty, and depends on the one of the current version.
download() {
  local versioned
  versioned=$(apt-cache "$@" depends "$package" | awk '/Depends: linux-image-/ { print $2 }') &&
    [[ -n $versioned ]] && apt-get "$@" -qq -o APT::Sandbox::User="$(id -un)" download "$versioned"
}

if ! download 2>/dev/null; then
  # The system's package lists are missing or stale. Lists of our own need no root.
  mkdir -p lists/partial
  own=(-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
  apt-get "${own[@]}" -qq -o APT::Sandbox::User="$(id -un)" update
  download "${own[@]}" || {
    echo "error: cannot download $package, which Debian 12 has for amd64" >&2
    exit 1
  }
fi

dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --wildcards './boot/vmlinuz-*'
mv boot/vmlinuz-* "$kernel"
