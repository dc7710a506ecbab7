#!/usr/bin/env bash
# Runs the kernel library's tests under compute-sanitizer, on a GPU: memcheck on them all, and racecheck, which is far
# slower, on a small case of every kernel. Arguments go to CMake.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

need_test_tools
install_missing
command -v compute-sanitizer > /dev/null || die "compute-sanitizer, which comes with the CUDA toolkit, is not on the PATH"
build -DKERNELMARK_BUILD_TESTS=ON "$@"

# sanitize TOOL FILTER spreads the tests over a few processes, and watches only the library's own kernels.
# shellcheck disable=SC2317  # step calls it.
sanitize() {
  local shards=6
  seq 0 $((shards - 1)) | KERNELMARK_REQUIRE_GPU=1 GTEST_TOTAL_SHARDS=$shards xargs -P "$shards" -I {} \
    env GTEST_SHARD_INDEX={} compute-sanitizer --tool "$1" --error-exitcode 1 --kernel-name kns=10kernelmark6detail \
    "$build_dir/tests/unit_tests" --gtest_brief=1 --gtest_filter="$2"
}

small_cases='*ASmallCase*:*InAGraph*:Gemm.BothTiledForms:GemmFp8.EachKernel*:QuantizeTest.*:*SparseGemvLibrary.GivesTheSameBits*'
small_cases+=':AttentionKernels.LengthsRoundATile/*:AttentionKernels.ALongDecodeIsSplit/*'
small_cases+=':AttentionMerge.*:BatchedGemmTest.TheTwo*:*DeltaNetTest.AStep*'

status=0
step memcheck sanitize memcheck '*-*/cub:*/thrust:*/host' || status=1
step racecheck sanitize racecheck "$small_cases-*/pdl:*/constant_weights:*/cub:*/thrust:*/host" || status=1
exit "$status"
