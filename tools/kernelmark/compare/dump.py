"""A comparison as JSON, with the keys of Google Benchmark's `compare.py -d`, so that scripts for that one read it."""

import json
import math
import statistics
from typing import Any

from kernelmark.compare.comparison import Comparison
from kernelmark.compare.u_test import p_values
from kernelmark.compare.verdicts import Finding, relative_change
from kernelmark.results import Row, geometric_mean

_OPTIMAL_REPETITIONS = 9


def render(comparison: Comparison) -> str:
    findings = comparison.worst_first()
    entries: list[dict[str, Any]] = [
        _entry(f.row.name, f.row.label, _measurements(f))
        | {"verdict": f.verdict.value, "fails": comparison.fails(f), "notes": f.notes}
        for f in findings
    ]

    pairs = zip(entries, findings, strict=True)
    tested = [(entry, f.p_value, f.before, f.row) for entry, f in pairs if f.before and f.p_value is not None]
    cpu_samples = [(before.cpu_times, after.cpu_times) for _, _, before, after in tested]
    for (entry, p, before, after), cpu_p in zip(tested, p_values(cpu_samples, comparison.rules.alpha), strict=True):
        entry["utest"] = {
            "have_optimal_repetitions": min(len(before.times), len(after.times)) >= _OPTIMAL_REPETITIONS,
            "time_pvalue": p,
            "cpu_pvalue": cpu_p,
            "nr_of_repetitions": len(before.times),
            "nr_of_repetitions_other": len(after.times),
        }

    if timed := [measurement for entry in entries for measurement in entry["measurements"]]:
        keys = ("real_time", "real_time_other", "cpu_time", "cpu_time_other")
        means = [geometric_mean(measurement[key] for measurement in timed) or 0 for key in keys]
        entries.append(_entry("OVERALL_GEOMEAN", "", [_measurement(*means)]) | {"aggregate_name": "geomean"})
    return "[\n" + ",\n".join(json.dumps(entry, allow_nan=False) for entry in entries) + "\n]\n"


def _entry(name: str, label: str, measurements: list[dict[str, float | None]]) -> dict[str, Any]:
    return {
        "name": name,
        "label": label,
        "measurements": measurements,
        "time_unit": "us",
        "run_type": "aggregate",
        "aggregate_name": "median",
        "utest": {},
    }


def _measurements(finding: Finding) -> list[dict[str, float | None]]:
    def cpu_time(row: Row) -> float:
        return statistics.median(row.cpu_times)

    if finding.before is None or finding.before_us is None or finding.after_us is None:
        return []
    return [_measurement(finding.before_us, finding.after_us, cpu_time(finding.before), cpu_time(finding.row))]


def _measurement(before: float, after: float, cpu_before: float, cpu_after: float) -> dict[str, float | None]:
    changes = {"time": relative_change(before, after), "cpu": relative_change(cpu_before, cpu_after)}
    finite = {key: None if change == math.inf else change for key, change in changes.items()}
    return {"real_time": before, "real_time_other": after, "cpu_time": cpu_before, "cpu_time_other": cpu_after} | finite
