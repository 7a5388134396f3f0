#!/usr/bin/env bash
# Usage: tests/share/guest/run.sh KERNEL BUILD_FOLDER
# Runs the heap's conformance suite on real dma-heap and udmabuf, in an emulated machine with no
# network and no disk. It fails unless every one of those tests is seen to pass.
set -euo pipefail

kernel=$1 tests=$2/tests/heap_backends_tests init=$2/tests/guest_init
seconds=${GUEST_TIMEOUT:-300}
backends=dma-heap,udmabuf
filter='*/dma_heap:*/udmabuf'

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  [[ ! -e $work/console ]] || cat "$work/console"
  echo "error: $1" >&2
  exit 1
}

mkdir -p "$work"/root/{dev,proc,sys}
cp "$init" "$work/root/init"
cp "$tests" "$work/root/tests"
ldd "$init" "$tests" | awk '/^\t/' | grep -o '/[^ ]*' | sort -u |
  xargs cp --dereference --parents --target-directory "$work/root"
(cd "$work/root" && find . | cpio --quiet -o -H newc) >"$work/initrd"

listed=$(ARENAPLAN_HEAP_BACKENDS=$backends "$tests" --gtest_list_tests --gtest_filter="$filter")
for name in dma_heap udmabuf; do
  grep -q "^  .*/$name" <<<"$listed" || fail "$tests has no tests of $name"
done
expected=$(grep -c '^  ' <<<"$listed")

# The kernel gives init the settings that it does not know as its environment.
settings="ARENAPLAN_HEAP_BACKENDS=$backends GTEST_FILTER=$filter GTEST_COLOR=no"
status=0
timeout --foreground --kill-after=5 "$seconds" \
  qemu-system-x86_64 -accel tcg -m 512 -nodefaults -nic none -display none -no-reboot \
  -serial "file:$work/console" -kernel "$kernel" -initrd "$work/initrd" \
  -append "console=ttyS0 quiet panic=-1 $settings" </dev/null || status=$?
((status != 124 && status != 137)) || fail "the guest did not finish in $seconds seconds"
((status == 0)) || fail "QEMU exited with status $status"

passed=$(grep -ac '^\[       OK \]' "$work/console" || true)
((passed == expected)) || fail "$passed of $expected tests passed in the guest"
grep -aq '^guest: the tests exited with 0' "$work/console" || fail "the tests did not exit with 0"
echo "$passed tests passed on dma-heap and udmabuf, $(grep -ao 'in Linux [!-~]*' "$work/console")"
