"""Fitting the noise of one series that wanders at random. A stream only gives its length."""

import json
import math
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from . import programs
from .cache import PEERS
from .contestants import Contestant
from .generate import SEED
from .process import BenchmarkError, Command, Figures, measure, output_of
from .stream import Stream

TOLERANCE = 0.002
"""Each program stops searching by a rule of its own."""


@cache
def _series(stream: Stream) -> Path:
    random = np.random.default_rng(SEED)
    values = np.cumsum(random.normal(0, 0.3, stream.events)) + random.normal(0, 1, stream.events)
    path = stream.folder() / f"{stream.events}-readings.csv"
    np.savetxt(path, values, fmt="%.4f", header="value", comments="")
    return path


def _statsmodels(series: Path) -> Command:
    programs.versions["statsmodels"] = version("statsmodels")
    return [sys.executable, PEERS / "statsmodels_fit.py", series]


def _deciban(series: Path) -> Command:
    program, _run, pipeline = programs.deciban("fit")
    return [program, "fit", pipeline, "level", series, "--rank=false", "--json"]


@cache
def _expected(stream: Stream) -> dict[str, float]:
    return dict(json.loads(output_of(_statsmodels(_series(stream))))["settings"])


def _fitting(command: Callable[[Path], Command]) -> Callable[[str, Stream, Path], Figures]:
    def run(_workload: str, stream: Stream, output: Path) -> Figures:
        figures = measure(command(_series(stream)), output)
        found = json.loads(output.read_text())["settings"]
        for setting, expected in _expected(stream).items():
            if not math.isclose(found[setting], expected, rel_tol=TOLERANCE):
                raise BenchmarkError(f"{setting} is {found[setting]}, not {expected}")
        return {"rate": stream.events / figures["seconds"]} | figures

    return run


DECIBAN_FITTING = Contestant("deciban fitting", _fitting(_deciban), is_peer=False)
STATSMODELS = Contestant("statsmodels", _fitting(_statsmodels))
