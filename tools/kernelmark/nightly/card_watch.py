"""Asks nvidia-smi what else than the kernels may shape a job's times. It only reads; it sets nothing."""

import subprocess
from collections import defaultdict

# Bits of clocks_throttle_reasons.active, as in nvml.h. An idle card is not throttled.
_THROTTLE_REASONS = {
    0x02: "application clocks",
    0x04: "power cap",
    0x08: "hardware slowdown",
    0x10: "sync boost",
    0x20: "heat (software)",
    0x40: "heat (hardware)",
    0x80: "power brake",
}


class CardWatch:
    """Watches every card, because only the job's result tells which one it ran on."""

    def __init__(self) -> None:
        self._power: dict[str, str] = {}
        self._throttled: dict[str, int] = defaultdict(int)
        self._processes: dict[str, set[str]] = defaultdict(set)

    def look_while_idle(self) -> None:
        """Before and after the job, when any process is another's: inside a container, ids do not tell whose it is."""
        for uuid, pid, name in _query("compute-apps", "gpu_uuid", "pid", "process_name"):
            self._processes[uuid].add(f"{name} (pid {pid})")
        self.look()

    def look(self) -> None:
        fields = ("uuid", "power.limit", "power.default_limit", "clocks_throttle_reasons.active")
        for uuid, limit, default, reasons in _query("gpu", *fields):
            self._power[uuid] = f"{limit} W" + ("" if limit == default else f", where the default is {default} W")
            if reasons.startswith("0x"):
                self._throttled[uuid] |= int(reasons, 16)

    def notes(self, uuid: str) -> list[str]:
        if uuid not in self._power:
            return ["nvidia-smi told nothing of the card's power limit, throttling or other processes"]
        card = uuid[:12]
        notes = [f"{card} has a power limit of {self._power[uuid]}"]
        notes += [
            f"{card} was throttled: {why}" for bit, why in _THROTTLE_REASONS.items() if self._throttled[uuid] & bit
        ]
        return notes + [f"{card} also ran {process}" for process in sorted(self._processes[uuid])]


def count_cards() -> int:
    return len(_query("gpu", "uuid"))


def _query(subject: str, *fields: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-{subject}={','.join(fields)}", "--format=csv,noheader,nounits"]
    try:
        output = subprocess.run(command, capture_output=True, errors="replace", timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    rows = ([cell.strip() for cell in line.split(",", len(fields) - 1)] for line in output.splitlines())
    return [row for row in rows if len(row) == len(fields) and row[0]]
