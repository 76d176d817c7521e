"""Time and peak memory of work in a new process, where nothing has been compiled yet."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from experiments import report

# A process inherits the peak memory of its parent, so a small one stands in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_BYTES = 1 if sys.platform == "darwin" else 1024  # in a unit of ru_maxrss


class Launched(NamedTuple):
    seconds: float
    memory: float  # at its peak, in bytes
    lines: list[str]  # that it printed


class Case(NamedTuple):
    work: Callable[[], Any]
    error: Callable[[Any], float]  # of what the work returns


class Timing(NamedTuple):
    cold: float
    warm: float
    error: float
    memory: float = 0


def launch(*arguments: object, cache: Path | None = None) -> Launched:
    """Python with these arguments. The command keeps its programs under `cache`, or not at all."""
    environment = {"JAX_ENABLE_COMPILATION_CACHE": str(bool(cache)), "XDG_CACHE_HOME": str(cache)}
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{arguments} failed:\n{done.stderr}")
    *lines, last = done.stdout.splitlines()
    seconds, memory = map(float, last.split())
    return Launched(seconds, memory * _BYTES, lines)


def apart(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, Launched]:
    """What a module's function returns in a new process. All that passes must be plain data."""
    program = f"import json, {function.__module__} as module\n"
    program += f"print(json.dumps(module.{function.__name__}(*{arguments!r})))"
    launched = launch("-c", program, **options)
    return json.loads(launched.lines[-1]), launched


def timed(case: Case, repeats: int = 1) -> Timing:
    results = []
    cold, warm = report.seconds(lambda: results.append(case.work()) or results[-1], repeats)
    return Timing(cold, warm, float(case.error(results[-1])))


def timed_apart(function: Callable[..., Timing], *arguments: Any) -> Timing:
    timing, launched = apart(function, *arguments)
    return Timing(*timing)._replace(memory=launched.memory)


def duration(seconds: float) -> str:
    unit, name = (1, "s") if seconds >= 0.2 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
    return f"{float(f'{seconds / unit:.3g}'):,g} {name}"


def size(memory: float) -> str:
    return f"{memory / 1e9:.2f} GB"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×"


COLUMNS = ["cold", "warm", "memory", "error", "peer", "its time", "its error", "speed-up"]


def cells(ours: Timing, peers: dict[str, Timing]) -> list[str]:
    """The `COLUMNS`, with the fastest of `peers`."""
    name, peer = min(peers.items(), key=lambda pair: pair[1].warm)
    own = [duration(ours.cold), duration(ours.warm), size(ours.memory), f"{ours.error:.3g}"]
    return [*own, name, duration(peer.warm), f"{peer.error:.3g}", times(peer.warm / ours.warm)]
