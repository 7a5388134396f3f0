#!/usr/bin/env bash
# Usage: tools/install-packages.sh LIST...
# Installs those of the Debian packages in the lists that are missing.
set -euo pipefail

# Elsewhere CMake says what it cannot find.
command -v apt-get >/dev/null || exit 0

missing=()
for package in $(grep -hv '^#' "$@"); do
  status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
  [[ $status == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
