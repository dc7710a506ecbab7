#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Arguments go to CMake.
# Tests that need a GPU are skipped without one, and fail instead under KERNELMARK_REQUIRE_GPU=1.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

need_build_tools
need_header gtest/gtest.h libgtest-dev
need_python pytest jinja2 matplotlib scipy
install_missing
build -DKERNELMARK_BUILD_TESTS=ON "$@"

status=0
"$build_dir/tests/unit_tests" --gtest_brief=1 || status=1
KERNELMARK_BUILD_DIR=$build_dir "$python" -m pytest -q || status=1
exit "$status"
