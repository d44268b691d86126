#!/usr/bin/env python3
"""Scores `deciban apply anomaly`, at its defaults, on the Numenta Anomaly Benchmark.

The benchmark is at https://github.com/numenta/NAB. Copy its `data` folder to $DECIBAN_DATA/nab/data, and its
`labels/combined_windows.json` to $DECIBAN_DATA/nab/windows.json. The files present are scored under the standard
profile, where 0 is never alerting and 100 is perfect.
"""

import argparse
import csv
import json
import math
import os
import subprocess
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

FALSE_ALERT_COST = 0.11


class Outcome(NamedTuple):
    """`points` is above what silence earns, so a window is worth up to 2."""

    points: float
    windows: int
    found: int
    false_alerts: int


def worth(position: float) -> float:
    """Of an alert so many window lengths after a window's end: nearly 1 at its start, and -1 long after."""
    return math.tanh(-2.5 * position) if position <= 3 else -1.0


def judge(rows: int, windows: Sequence[range], alerts: Sequence[int]) -> Outcome:
    """Only a window's first alert counts, and none in the rows that a detector is given to learn from."""
    first_scored = min(rows * 15 // 100, 750)
    points, false_alerts = 0.0, 0
    found: set[range] = set()
    for row in sorted(row for row in alerts if row >= first_scored):
        window = max((window for window in windows if window.start <= row), key=min, default=None)
        if window is None or row not in window:
            false_alerts += 1
            points += FALSE_ALERT_COST * (worth((row - window[-1]) / (len(window) - 1)) if window else -1)
        elif window not in found:
            found.add(window)
            points += 1 + worth((row - window.stop) / len(window)) / worth(-1)
    points += sum(window.stop <= first_scored for window in windows)
    return Outcome(points, len(windows), len(found), false_alerts)


def run(deciban: str, file: Path, labels: Sequence[Sequence[str]]) -> Outcome:
    with file.open(newline="", encoding="utf-8") as text:
        times = [datetime.fromisoformat(row["timestamp"]) for row in csv.DictReader(text)]
    bounds = [[times.index(datetime.fromisoformat(time)) for time in label] for label in labels]
    command = [deciban, "apply", "anomaly", str(file), "--time", "timestamp", "--value", "value", "--to", "jsonl"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{file}: {done.stderr}")
    lines = done.stdout.splitlines()
    alerts = [decision["count"] - 1 for decision in map(json.loads, lines) if decision["status"] == "firing"]
    return judge(len(times), [range(first, last + 1) for first, last in bounds], alerts)


def table_row(name: str, outcomes: Sequence[Outcome]) -> str:
    points, windows, found, false_alerts = map(sum, zip(*outcomes, strict=True))
    score = f"{50 * points / windows:.1f}" if windows else "-"
    return f"| {name} | {len(outcomes)} | {found} of {windows} | {false_alerts} | {score} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("deciban", nargs="?", default="deciban", help="the command to measure")
    deciban = parser.parse_args().deciban
    folder = Path(os.environ.get("DECIBAN_DATA", "")) / "nab"
    files = sorted(folder.glob("data/*/*.csv"))
    if not files:
        parser.error(f"{folder / 'data'} has no files of the benchmark; set DECIBAN_DATA")
    labels = json.loads((folder / "windows.json").read_text(encoding="utf-8"))
    outcomes = {file: run(deciban, file, labels[f"{file.parent.name}/{file.name}"]) for file in files}
    print("| Folder | Files | Windows found | False alerts | Score |\n| --- | ---: | ---: | ---: | ---: |")
    for parent in sorted({file.parent for file in files}):
        print(table_row(parent.name, [outcomes[file] for file in files if file.parent == parent]))
    print(table_row("All", list(outcomes.values())))


if __name__ == "__main__":
    main()
