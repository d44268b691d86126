"""`ab_test` beside `moments`, on the visits and purchases of one experiment's users."""

import math
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from . import generate, programs
from .cache import fingerprint
from .contestants import Contestant
from .process import BenchmarkError, Figures, measure
from .results import TOLERANCE
from .stream import Stream

JOINING = ("operators.test.exposure_when=event = 'visit'", "operators.test.outcome_when=event = 'purchase'")
WORKLOAD_SETTINGS = {"repeats": (), "outcomes": JOINING, "timed": (*JOINING, "sources.events.time=ts")}
FEW_UNITS = 1000


def _file(stream: Stream) -> Path:
    """A user, `key`, for each event, drawn at random. One event in twenty is a purchase, and each has a value."""
    path = stream.folder() / f"experiment-{fingerprint(Path(__file__))}-{stream}"
    if not path.exists():
        random = np.random.default_rng(generate.SEED)
        user = random.integers(0, stream.keys, stream.events)
        columns = {
            "ts": generate.FIRST_TIME_MS + np.arange(stream.events),
            "experiment": "checkout",
            "key": pl.Series([f"user-{number:07d}" for number in range(stream.keys)]).gather(user),
            "arm": pl.Series(["control", "treatment"]).gather(random.integers(0, 2, stream.keys)[user]),
            "event": pl.Series(["visit", "purchase"]).gather((random.random(stream.events) < 0.05).astype(np.int64)),
            "value": random.lognormal(3, 1, stream.events).round(2),
        }
        unfinished = path.with_suffix(".partial")
        pl.DataFrame(columns).write_ndjson(unfinished)
        unfinished.rename(path)
    return path


@cache
def _expected(workload: str, stream: Stream) -> dict[str, tuple[int, float]]:
    """The units and the mean of each arm."""
    events = pl.scan_ndjson(_file(stream))
    if workload != "repeats":
        is_visit = pl.col("event") == "visit"
        events = events.filter(is_visit.cum_sum().over("key") > 0).with_columns(pl.col("value") * ~is_visit)
    arms = events.group_by("arm").agg(pl.col("key").n_unique(), pl.col("value").sum()).collect()
    return {arm: (units, total / units) for arm, units, total in arms.iter_rows()}


def _run(pipeline: str, settings: tuple[str, ...], stream: Stream, output: Path) -> Figures:
    flags = (f"--set={setting}" for setting in (f"sources.events.path={_file(stream)}", *settings))
    figures = measure([*programs.deciban(pipeline), *flags], output)
    return {"rate": stream.events / figures["seconds"]} | figures


def _test(workload: str, stream: Stream, output: Path) -> Figures:
    figures = _run("ab-test", WORKLOAD_SETTINGS[workload], stream, output)
    found = {arm: (units, mean) for arm, units, mean in pl.read_csv(output).select("arm", "count", "mean").iter_rows()}
    for arm, (units, mean) in _expected(workload, stream).items():
        if arm not in found or found[arm][0] != units or not math.isclose(found[arm][1], mean, rel_tol=TOLERANCE):
            raise BenchmarkError(f"the arm {arm} has {found.get(arm)}, not {(units, mean)}")
    return figures


def _moments(_workload: str, stream: Stream, output: Path) -> Figures:
    return _run("moments", (), stream, output)


def _weigh_unit(workload: str, stream: Stream, output: Path) -> Figures:
    """What each further unit adds to the peak memory."""
    streams = replace(stream, keys=FEW_UNITS), stream
    few, many = map(partial(_test, workload, output=output), streams)
    fewest, most = (sum(units for units, _ in _expected(workload, each).values()) for each in streams)
    return {"unit_bytes": 1024 * (many["peak_kib"] - few["peak_kib"]) / (most - fewest)}


AB_TEST = Contestant("ab_test", _test, is_peer=False)
AB_TEST_WEIGHED = Contestant("ab_test weighed", _weigh_unit, is_peer=False)
MOMENTS_BY_UNIT = Contestant("moments by unit", _moments, is_peer=False)
