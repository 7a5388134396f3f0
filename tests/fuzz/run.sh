#!/usr/bin/env bash
# Fuzzes readers one after another:  [SECONDS_EACH=600] tests/fuzz/run.sh [reader...]
#
# Each corpus stays in build/fuzz/corpus/<reader>, where you may add inputs of your own. An input
# that breaks something is saved in build/fuzz/findings, and build/fuzz/tests/fuzz/fuzz_<reader>
# runs it again when given its path.
set -euo pipefail
cd "$(dirname "$0")/../.."

readers=("$@")
[[ $# -gt 0 ]] || readers=(table graph plan replay tflite c_array pte socket)

[[ -f build/fuzz/build.ninja ]] || cmake --preset fuzz
cmake --build build/fuzz -j "${JOBS:-$(nproc)}" --target "${readers[@]/#/fuzz_}"

for reader in "${readers[@]}"; do
  mkdir -p "build/fuzz/corpus/$reader" build/fuzz/findings
  # No input this small has a reason to take 10 seconds or to ask for 256 MB at once.
  "build/fuzz/tests/fuzz/fuzz_$reader" "build/fuzz/corpus/$reader" \
    -max_len=16384 -timeout=10 -malloc_limit_mb=256 -max_total_time="${SECONDS_EACH:-600}" \
    -artifact_prefix="build/fuzz/findings/$reader-" -print_final_stats=1
done
