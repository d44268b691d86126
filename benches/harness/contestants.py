"""The ways to do a workload. Each runs once, writes its results to a file and gives its figures."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import programs, reference
from .generate import FIRST_TIME_MS
from .process import BenchmarkError, Command, Figures, measure, serving
from .stream import Stream

LATENCY_RATE = 10_000
LATENCY_MOST_EVENTS = 5 * LATENCY_RATE


@dataclass(frozen=True)
class Contestant:
    name: str
    run: Callable[[str, Stream, Path], Figures]
    is_peer: bool = True


def _on_file(command: Callable[[str, Path], Command]) -> Callable[[str, Stream, Path], Figures]:
    """For a command that does a workload on a file. Its rate is the whole process's, unless it reports its own."""

    def run(workload: str, stream: Stream, output: Path) -> Figures:
        figures = measure(command(workload, stream.file()), output)
        reference.verify(workload, stream, output)
        return {"rate": stream.events / figures["seconds"]} | figures

    return run


def _deciban_over_tcp(workload: str, stream: Stream, output: Path) -> Figures:
    decisions = reference.expected(workload, stream)
    if not decisions:
        raise BenchmarkError("the stream causes no decision to wait for; raise --events")
    client: Command = [programs.rust_peers()["client"], "throughput", stream.file(), str(len(decisions))]
    with serving(programs.deciban(f"{workload}-tcp"), "source") as (ports, decided):
        figures = measure([*client, *ports], output, stdin=decided)
    with decided, output.open("ab") as file:
        file.write(decided.read())
    reference.verify(workload, stream, output)
    # The clock stops at the last decision, so the events after it do not count.
    events = max(int(str(time)) for time, *_ in decisions) - FIRST_TIME_MS + 1
    return {"rate": events / figures["seconds"]}


def _latency(server: Command, stream: Stream, output: Path, *roles: str, stops_itself: bool = False) -> Figures:
    """The client makes its own events, and checks that each gets its reply."""
    events = min(stream.events, LATENCY_MOST_EVENTS)
    client: Command = [programs.rust_peers()["client"], "latency", str(events), str(LATENCY_RATE)]
    with serving(server, *roles, stops_itself=stops_itself) as (ports, printed), printed:
        return measure([*client, *ports], output)


def _deciban_latency(workload: str, stream: Stream, output: Path) -> Figures:
    return _latency(programs.deciban(workload), stream, output, "source", "sink")


def _echo_latency(_workload: str, stream: Stream, output: Path) -> Figures:
    return _latency([programs.rust_peers()["echo"]], stream, output, "source", stops_itself=True)


DECIBAN = Contestant(
    "deciban",
    _on_file(lambda workload, file: [*programs.deciban(workload), "--set", f"sources.events.path={file}"]),
    is_peer=False,
)
DECIBAN_OVER_TCP = Contestant("deciban over TCP", _deciban_over_tcp, is_peer=False)
DECIBAN_LATENCY = Contestant("deciban answering", _deciban_latency, is_peer=False)

DUCKDB = Contestant("DuckDB", _on_file(lambda _, file: [*programs.python_peer("DuckDB"), file]))
POLARS = Contestant("Polars", _on_file(lambda _, file: [*programs.python_peer("Polars"), file]))
PLAIN_RUST = Contestant("plain Rust", _on_file(lambda workload, file: [programs.rust_peers()["plain"], workload, file]))
FLINK = Contestant(
    "Flink (steady rate)", _on_file(lambda workload, file: [*programs.flink(), workload, file, str(programs.CORES)])
)
ECHO = Contestant("echo server", _echo_latency)
