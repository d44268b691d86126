"""Taking measurements in turns, so that a slow spell of the machine falls on all contestants alike."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .cache import cached
from .contestants import Contestant
from .process import BenchmarkError, Figures
from .stream import Stream

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """One contestant at one job. Rows that name the same trial share its runs."""

    contestant: Contestant
    workload: str
    stream: Stream

    def __str__(self) -> str:
        return f"{self.contestant.name}, {self.workload}, {self.stream}"

    def run(self) -> Figures:
        try:
            with TemporaryDirectory(dir=cached("runs")) as folder:
                return self.contestant.run(self.workload, self.stream, Path(folder, "output"))
        except BenchmarkError as error:
            raise BenchmarkError(f"{self}: {error}") from error

    def saved(self) -> Path:
        """The file with the figures of its latest measurement."""
        return self.stream.folder() / f"{self}.json"


def measure_all(trials: Sequence[Trial], repeat: int, reuse_peers: bool) -> dict[Trial, Figures]:
    """The median of each figure over `repeat` rounds, after one round that builds programs and warms caches."""
    runs: dict[Trial, list[Figures]] = {
        trial: [] for trial in trials if not (reuse_peers and trial.contestant.is_peer and trial.saved().exists())
    }
    for turn in range(repeat + 1):
        for trial, figures in runs.items():
            log.info("%s: %s", f"round {turn} of {repeat}" if turn else "warm-up", trial)
            figures.append(trial.run())
    for trial, (_warm_up, *timed) in runs.items():
        trial.saved().write_text(json.dumps({name: median(run[name] for run in timed) for name in timed[0]}))
    return {trial: json.loads(trial.saved().read_text()) for trial in trials}
