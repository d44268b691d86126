"""Remote write: deciban and Prometheus each take the same prepared requests."""

import json
import os
import re
import shutil
import socket
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from . import programs, reference
from .cache import PEERS, fingerprint
from .contestants import Contestant
from .process import START_AND_STOP_LIMIT_SECONDS, BenchmarkError, Command, Figures, measure, output_of, serving
from .stream import Stream


def _requests(stream: Stream) -> Path:
    path = stream.folder() / f"{stream}-requests-{fingerprint(PEERS / 'src/bin/remote_write.rs')}"
    if not path.exists():
        partial = path.with_suffix(".partial")
        measure([programs.rust_peers()["remote_write"], "prepare", stream.file()], partial)
        partial.rename(path)
        os.sync()
    return path


def _send(stream: Stream, port: str, output: Path) -> Figures:
    figures = measure([programs.rust_peers()["remote_write"], "send", _requests(stream), port], output)
    return {"rate": stream.events / figures["seconds"]}


def _to_deciban(workload: str, stream: Stream, output: Path) -> Figures:
    summary = output.with_name("series.jsonl")
    settings: Command = ["--state", output.with_name("state"), f"--set=sinks.table.path={summary}"]
    with serving([*programs.deciban("remote-write"), *settings], "source") as ([port], printed), printed:
        figures = _send(stream, port, output)
    with summary.open() as records, output.open("w") as rows:
        for record in map(json.loads, records):
            [key] = re.findall(r'key="(.*?)"', record["key"]["series"])
            cells = key, record["count"], record["mean"], record["variance"]
            print(*("" if cell is None else cell for cell in cells), sep=",", file=rows)
    reference.verify(workload, stream, output)
    return figures


def _page(port: int, path: str) -> str:
    """Waits until Prometheus serves `path`."""
    deadline = time.monotonic() + START_AND_STOP_LIMIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", path)
            if (answer := connection.getresponse()).status == 200:
                return answer.read().decode()
        time.sleep(0.05)
    raise BenchmarkError(f"Prometheus did not serve {path}")


def _to_prometheus(_workload: str, stream: Stream, output: Path) -> Figures:
    if not shutil.which("prometheus"):
        raise BenchmarkError("this row needs Prometheus (on Debian, prometheus); install it or name other rows")
    programs.versions["Prometheus"] = output_of(["prometheus", "--version"]).split()[2]
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    options = f"--storage.tsdb.path={output.with_name('data')}", f"--web.listen-address=127.0.0.1:{port}"
    server = ["prometheus", f"--config.file={os.devnull}", "--web.enable-remote-write-receiver", *options]
    with serving(server) as (_, printed), printed:
        _page(port, "/-/ready")
        figures = _send(stream, str(port), output)
        page = _page(port, "/metrics")
    counts = re.findall(r"^prometheus_tsdb_head_samples_appended_total\S* (\S+)$", page, re.MULTILINE)
    if (stored := sum(map(float, counts))) != stream.events:
        raise BenchmarkError(f"Prometheus stored {stored:.0f} of {stream.events} samples")
    return figures


DECIBAN_RECEIVING = Contestant("deciban receiving remote write", _to_deciban, is_peer=False)
PROMETHEUS = Contestant("Prometheus", _to_prometheus)
