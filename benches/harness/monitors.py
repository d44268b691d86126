"""The monitors and their peer. No two raise the same alerts, so a run is checked only for a plausible number."""

import json
from pathlib import Path

from . import programs
from .contestants import Contestant
from .process import BenchmarkError, Command, Figures, measure
from .stream import Stream

WORKLOADS = ("change", "anomaly")

READINGS_A_KEY = 1000
"""Enough for a monitor to be past its warm-up for most of the stream, and for its state to reach its full size."""

MOST_EVENTS = 5_000_000
"""River needs some 20 seconds for these."""


def stream(events: int) -> Stream:
    events = min(events, MOST_EVENTS)
    return Stream(events, keys=max(2, events // READINGS_A_KEY))


def _watch(command: Command, stream: Stream, output: Path) -> Figures:
    figures = measure(command, output)
    with output.open() as lines:
        alerts = sum(json.loads(line)["status"] == "firing" for line in lines)
    if not stream.events // 200_000 <= alerts <= stream.events // 20:
        raise BenchmarkError(f"{alerts} alerts in {stream.events} steady events")
    return figures | {"rate": stream.events / figures["seconds"]}


def _deciban(workload: str, stream: Stream, output: Path) -> Figures:
    return _watch([*programs.deciban(workload), "--set", f"sources.events.path={stream.file()}"], stream, output)


def _growth(workload: str, stream: Stream, output: Path) -> Figures:
    """An upper bound: the peak memory, less that of `moments`, whose keys take little and whose queues stay short."""
    least = measure([*programs.deciban("moments"), "--set", f"sources.events.path={stream.file()}"], output)
    return {"kib_a_key": (_deciban(workload, stream, output)["peak_kib"] - least["peak_kib"]) / stream.keys}


def _river(_workload: str, stream: Stream, output: Path) -> Figures:
    return _watch([*programs.python_peer("River", "page_hinkley"), stream.file()], stream, output)


DECIBAN_WATCHING = Contestant("deciban watching", _deciban, is_peer=False)
DECIBAN_GROWING = Contestant("deciban's memory a key", _growth, is_peer=False)
RIVER = Contestant("River's Page-Hinkley", _river)
