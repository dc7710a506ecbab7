#!/usr/bin/env bash
# Installs what is missing, builds, and runs the smoke suite of every program into results/, with a report.
# Arguments go to each program: tools/run.sh --suite=headline
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

need_build_tools
need_python jinja2 matplotlib scipy
need_module_for python3  # Which baselines/pytorch.py runs under.
install_missing
build

device=()
if [[ " $* " != *" --device"* ]]; then
  status=0
  "$build_dir/bench_ceilings" --benchmark_filter='^launch' --once &> /dev/null || status=$?
  if ((status == 3)); then
    echo "No usable GPU: running with --device=cpu. These times say nothing about any GPU kernel." >&2
    device=(--device=cpu)
  fi
fi

mkdir -p results
results=results/$(date +%Y%m%d-%H%M%S)
mkdir "$results" 2> /dev/null || results=$(mktemp -d "$results-XXX")
worst=0
for program in "$build_dir"/bench_*; do
  status=0
  "$program" --suite=smoke "${device[@]}" --benchmark_out="$results/$(basename "$program").json" "$@" || status=$?
  worst=$((status > worst ? status : worst))
  echo
done
if ! rmdir "$results" 2> /dev/null; then
  echo "Results are in $PWD/$results"
  report=$("$python" tools/report.py "$results" --output "$results/report.html") || exit $((worst > 0 ? worst : 1))
  echo "Report: $report"
fi
exit "$worst"
