#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Arguments go to CMake.
# Tests that need a GPU are skipped without one, and fail instead under KERNELMARK_REQUIRE_GPU=1.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

need_test_tools
install_missing
build -DKERNELMARK_BUILD_TESTS=ON "$@"

status=0
step "GoogleTest" run_unit_tests || status=1
step "pytest" run_pytest || status=1
exit "$status"
