# shellcheck shell=bash
# Sourced by run.sh, test.sh and CI: finds what the build needs, installs only what is missing, and builds.
# It leaves the shell in the project's root. Everything that it prints goes to standard error.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
build_dir=${KERNELMARK_BUILD_DIR:-build}
missing=()

die() {
  echo "kernelmark: $*" >&2
  exit 1
}

print_time() { printf '[%2d:%02d] %s\n' $(($2 / 60)) $(($2 % 60)) "$1" >&2; }

# step NAME COMMAND... runs the command, and then says how long it took.
step() {
  local start=$SECONDS
  "${@:2}"
  local status=$?
  print_time "$1" $((SECONDS - start))
  return "$status"
}

# Each need_* notes a Debian package unless what it brings is already there, from wherever.
need_command() { command -v "$1" > /dev/null || missing+=("$2"); }

need_header() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-g++}" -E -x c++ - &> /dev/null || missing+=("$2")
}

# Sets `python` to an interpreter that has all the named modules, or will once they are installed.
need_python() {
  local imports
  imports="import $(IFS=,; echo "$*")"
  for python in python3 /usr/bin/python3; do
    "$python" -c "$imports" &> /dev/null && return
  done
  for module in "$@"; do
    "$python" -c "import $module" &> /dev/null || missing+=("python3-${module/#xdist/pytest-xdist}")
  done
}

need_cuda_toolkit() {
  for nvcc in "${CUDACXX:-}" nvcc "${CUDA_HOME:-}/bin/nvcc" "${CUDA_PATH:-}/bin/nvcc" /usr/local/cuda/bin/nvcc; do
    command -v "$nvcc" > /dev/null && return
  done
  die "the CUDA toolkit is needed, even without a GPU, and nvcc was not found.
Install it from https://developer.nvidia.com/cuda-downloads (the package is cuda-toolkit), or set CUDACXX to its nvcc."
}

need_build_tools() {
  need_cuda_toolkit
  need_command "${CXX:-g++}" g++
  need_command cmake cmake
  need_command ninja ninja-build
  need_header benchmark/benchmark.h libbenchmark-dev
  need_header CLI/CLI.hpp libcli11-dev
  need_header eigen3/Eigen/Core libeigen3-dev
  need_header fmt/format.h libfmt-dev
  need_header nlohmann/json.hpp nlohmann-json3-dev
  need_header yaml-cpp/yaml.h libyaml-cpp-dev
}

# The package's compiled module is built for this interpreter.
need_module_for() {
  module_python=$("$1" -c 'import sys; print(sys.executable)' 2> /dev/null) || module_python=/usr/bin/python3
  "$module_python" -c 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")' &> /dev/null ||
    missing+=(python3-dev)
  has_nanobind || "$module_python" -c 'import pip' &> /dev/null || missing+=(python3-pip)
}

need_test_tools() {
  need_build_tools
  need_header gtest/gtest.h libgtest-dev
  need_python pytest xdist ijson jinja2 matplotlib numpy scipy
  need_module_for "$python"
}

with_nanobind() { PYTHONPATH=$(realpath -m "$build_dir/nanobind")${PYTHONPATH:+:$PYTHONPATH} "$@"; }

has_nanobind() {
  with_nanobind "$module_python" -c 'import nanobind as n; assert [*map(int, n.__version__.split(".")[:2])] >= [2, 9]' &> /dev/null
}

# Distributions have only older releases, so it goes into the build folder. The programs are built even without it.
install_nanobind() {
  has_nanobind || "$module_python" -m pip install --quiet --upgrade --target "$build_dir/nanobind" 'nanobind>=2.9' >&2 ||
    echo "kernelmark: could not install nanobind, so Python kernels cannot be run" >&2
}

install_missing() {
  ((${#missing[@]} > 0)) || return 0
  command -v apt-get > /dev/null || die "install your system's equivalents of: ${missing[*]}"
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 ||
    die "could not install: ${missing[*]}"
  missing=()
}

# shellcheck disable=SC2120  # Not every caller has arguments.
# Arguments go to CMake. A build folder that exists keeps its generator.
build() {
  local generator=(-G Ninja)
  [[ -f $build_dir/CMakeCache.txt ]] && generator=()
  install_nanobind
  with_nanobind cmake -B "$build_dir" "${generator[@]}" -DPython_EXECUTABLE="$module_python" "$@" >&2
  cmake --build "$build_dir" --parallel "$(nproc)" >&2
}

run_unit_tests() { "$build_dir/tests/unit_tests" --gtest_brief=1; }

# A file's tests stay in one process, which makes their fixtures once. More processes would crowd a GPU's memory.
run_pytest() {
  KERNELMARK_BUILD_DIR=$build_dir "$python" -m pytest -q --numprocesses=auto --maxprocesses=6 --dist=loadfile "$@"
}
