"""Stands in for a program on an H100: replays its recorded night, as the JSON file beside the program directs."""

import json
import os
import re
import signal
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from result_files import recorded


def main():
    program = Path(sys.argv[0])
    flags = dict(argument.removeprefix("--").split("=", 1) for argument in sys.argv[1:])
    script = json.loads(program.with_name("script.json").read_text())
    again = "benchmark_filter" in flags
    with program.with_name("calls").open("a") as calls:
        calls.write(f"{program.name} {'again' if again else flags['shard']} {flags['device']}\n")
    if program.name == script.get("hang"):
        time.sleep(60)

    content = recorded("first", program.name)
    content["context"] |= {"date": datetime.now(UTC).isoformat(), "gpu_uuid": "GPU-" + flags["device"]}
    content["context"]["gpu_name"] = script.get("gpus", {}).get(flags["device"], "H100")
    content["context"] |= script.get("context", {})
    number, count = map(int, flags["shard"].split("/"))
    cases = sorted({entry["run_name"].rsplit("/", 2)[0] for entry in content["benchmarks"]})[number - 1 :: count]
    entries = [
        entry
        for entry in content["benchmarks"]
        if entry["run_name"].rsplit("/", 2)[0] in cases
        and re.search(flags.get("benchmark_filter", ""), entry["run_name"])
    ]
    for entry in entries:
        for pattern, factor in script.get("again" if again and "again" in script else "slow", {}).items():
            entry["real_time"] *= factor if re.search(pattern, entry["run_name"]) else 1
        if re.search(script.get("wrong", "^$"), entry["run_name"]):
            entry |= {"error_occurred": True, "error_message": "y[0, 0] is wrong"}

    crashes = program.name == script.get("crash")
    Path(flags["benchmark_out"]).write_text(json.dumps(content | {"benchmarks": entries[:9] if crashes else entries}))
    if crashes:
        os.kill(os.getpid(), signal.SIGKILL)
    sys.exit(any("error_occurred" in entry for entry in entries))
