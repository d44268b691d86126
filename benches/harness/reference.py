"""The results that every contestant must give: those of the plain Rust program."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from . import programs, results
from .cache import PEERS, fingerprint
from .process import measure
from .stream import Stream


def _read(workload: str, path: Path) -> results.Results:
    with path.open() as lines:
        return results.read(workload, lines)


def _folder(workload: str, stream: Stream) -> Path:
    """Holds the file `expected`, and an empty file named after each output that is known to agree with it."""
    stream = replace(stream, form="jsonl")
    checker = fingerprint(Path(results.__file__), *sorted((PEERS / "src/bin/plain").glob("*.rs")))
    folder = stream.folder() / f"{workload}-{stream}-{checker}"
    if not (folder / "expected").exists():
        folder.mkdir(exist_ok=True)
        measure([programs.rust_peers()["plain"], workload, stream.file()], folder / "partial")
        (folder / "partial").rename(folder / "expected")
    return folder


@cache
def expected(workload: str, stream: Stream) -> results.Results:
    return _read(workload, _folder(workload, stream) / "expected")


def verify(workload: str, stream: Stream, output: Path) -> None:
    # Comparing a million keys takes longer than computing them, so the same bytes are compared only once.
    agreed = _folder(workload, stream) / fingerprint(output)
    if not agreed.exists():
        results.compare(_read(workload, output), expected(workload, stream))
        agreed.touch()
