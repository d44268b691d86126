"""One step of a Kalman filter, in deciban's `Estimator` and in two Rust crates. The program makes its own readings."""

import math
import tomllib
from functools import cache, partial
from pathlib import Path

from . import programs
from .cache import PEERS
from .contestants import Contestant
from .process import BenchmarkError, Command, Figures, measure, output_of
from .results import TOLERANCE
from .stream import Stream

MOST_EVENTS = 2_000_000


def _command(library: str, workload: str, events: int) -> Command:
    return [programs.rust_peers()["kalman_step"], library, workload, str(events)]


@cache
def _expected(workload: str, events: int) -> str:
    return output_of(_command("adskalman", workload, events))


def _step(library: str, workload: str, stream: Stream, output: Path) -> Figures:
    figures = measure(_command(library, workload, stream.events), output)
    found, expected = output.read_text().split(), _expected(workload, stream.events).split()
    if found[0] != expected[0] or not math.isclose(float(found[1]), float(expected[1]), rel_tol=TOLERANCE):
        raise BenchmarkError(f"its outliers and positions are {found}, not {expected}")
    packages = tomllib.loads((PEERS / "Cargo.lock").read_text())["package"]
    programs.versions.update({it["name"]: it["version"] for it in packages if it["name"] == library})
    return figures


ESTIMATOR = Contestant("deciban's Estimator", partial(_step, "deciban"), is_peer=False)
CRATES = [Contestant(library, partial(_step, library)) for library in ("kfilter", "adskalman")]

WORKLOADS: list[tuple[str, str, float]] = [
    ("velocity", "two axes of velocity at uneven times", 5),
    ("custom", "4 states of dense matrices", 1),
    ("custom-gaps", "4 states of dense matrices, a tenth of readings missing", 1),
]
"""Each workload's name, its description, and how many times as fast as the crates it should be."""
