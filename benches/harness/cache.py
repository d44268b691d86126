"""Where the benchmark finds its sources and keeps what it makes."""

import hashlib
import os
from pathlib import Path

BENCHES = Path(__file__).resolve().parents[1]
PEERS = BENCHES / "peers"


def cached(folder: str) -> Path:
    """A folder in the cache, which `benches/run` has chosen."""
    path = Path(os.environ["DECIBAN_BENCH_CACHE"], folder)
    path.mkdir(exist_ok=True)
    return path


def fingerprint(*paths: Path) -> str:
    """A short name for the contents of these files."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
