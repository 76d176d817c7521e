"""Finished measurements, as JSON lines, so that a run can stop anywhere and resume."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import jwnn
from experiments.accuracy.suite import Case, Figures

OURS = "jwnn"
KEPT = Path(__file__).parent / "results"
PEERS = KEPT / "peers.jsonl"
SCRATCH = Path(__file__).parents[2] / "build" / "accuracy"


class Measurement(NamedTuple):
    figures: Figures
    seconds: float  # of processor time, on one core
    failure: str = ""  # why the trivial method stood in


type Record = dict[Case, dict[str, Measurement]]  # for each case, by method


def read(path: Path) -> Record:
    record: Record = {}
    for line in path.read_text("utf-8").splitlines() if path.exists() else ():
        case, method, *measurement = json.loads(line)
        record.setdefault(Case(*case), {})[method] = Measurement(*measurement)
    return record


def append(path: Path, case: Case, found: dict[str, Measurement]) -> None:
    """A whole case in one short write at the end of the file, which several workers can share."""
    lines = (json.dumps([case, method, *one], ensure_ascii=False) for method, one in found.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n")


def kept(name: str) -> Path:
    return KEPT / f"{name}.jsonl"


def of_this_source() -> Path:
    """Named after jwnn's source, so that a run never resumes from another version's figures."""
    sources = sorted(Path(jwnn.__file__).parent.rglob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    return SCRATCH / f"{digest.hexdigest()[:12]}.jsonl"
