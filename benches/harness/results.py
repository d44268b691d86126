"""Reading what a program computed, and checking it against another's results."""

import json
import math
from collections.abc import Iterable

from .process import BenchmarkError

TOLERANCE = 1e-9

Results = dict[tuple[object, ...], tuple[float | None, ...]]
"""What must match exactly in each record, with its numbers, which may differ by rounding. None is undefined."""


def read(workload: str, lines: Iterable[str]) -> Results:
    """The order of the lines is free."""
    results: Results = {}
    for line in lines:
        if line.rstrip() == "key.key,count,mean,variance":
            continue
        try:
            identity, numbers = _moments(line) if workload == "moments" else _decision(line)
        except (ValueError, KeyError, TypeError) as error:
            raise BenchmarkError(f"{line!r} is not a result of {workload}") from error
        if identity in results:
            raise BenchmarkError(f"{identity} appears twice")
        results[identity] = numbers
    return results


def _moments(line: str) -> tuple[tuple[object, ...], tuple[float | None, ...]]:
    key, count, *numbers = line.rstrip().split(",")
    mean, variance = (None if number in ("", "NaN") else float(number) for number in numbers)
    return (key, int(count)), (mean, variance)


def _decision(line: str) -> tuple[tuple[object, ...], tuple[float | None, ...]]:
    record = json.loads(line)
    numbers = (float(record["nis"]),) if record["decision"] == "outlier" else ()
    return (record["time"], record["key"]["key"], record["decision"]), numbers


def compare(found: Results, expected: Results) -> None:
    """Raises an error that shows a difference, if there is one."""
    for what, odd in (("missing", expected.keys() - found.keys()), ("unexpected", found.keys() - expected.keys())):
        if odd:
            raise BenchmarkError(f"{len(odd)} {what} against {len(expected)} results, such as {min(odd, key=str)}")
    for identity, numbers in expected.items():
        if not all(map(_close, found[identity], numbers)):
            raise BenchmarkError(f"{identity} has {found[identity]}, not {numbers}")


def _close(found: float | None, expected: float | None) -> bool:
    if found is None or expected is None:
        return found is expected
    return math.isclose(found, expected, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
