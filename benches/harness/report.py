"""The Markdown that the benchmark prints."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import programs
from .process import Figures
from .rows import Row
from .trials import Trial

HEADINGS = ("Work", "deciban", "Peer", "Ratio", "Target", "Met")


def table(rows: Sequence[Row], figures: Mapping[Trial, Figures]) -> str:
    lines = [HEADINGS, ["---"] * len(HEADINGS), *(_cells(row, figures) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cells(row: Row, figures: Mapping[Trial, Figures]) -> list[str]:
    metric = row.metric
    ours = figures[row.ours][metric.figure] * metric.scale
    if row.peer is None:
        judged, unit, comparison = ours, f" {metric.unit}", ["", ""]
    else:
        theirs = figures[row.peer][metric.figure] * metric.scale
        judged, unit = ours / theirs, "x"
        comparison = [f"{row.peer.contestant.name}: {theirs:.1f} {metric.unit}", f"{judged:.2f}x"]

    if row.target is None:
        verdict = ["", ""]
    else:
        bound, met = ("at least", judged >= row.target) if metric.more_is_better else ("under", judged < row.target)
        verdict = [f"{bound} {row.target:g}{unit}", "yes" if met else "**no**"]
    return [row.work, f"{ours:.1f} {metric.unit}", *comparison, *verdict]


def setting() -> str:
    """The hardware, and the versions of the programs that ran."""
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = ", ".join(f"{name} {version}" for name, version in programs.versions.items())
    return (
        f"- Hardware: {model[1] if model else platform.machine()}, {programs.CORES} logical cores, "
        f"{memory_gib:.0f} GiB, {platform.system()} {platform.release()}.\n"
        f"- Versions: {versions}, Python {platform.python_version()}."
    )
