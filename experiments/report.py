"""What the experiments share: Markdown tables, options and the description of the machine."""

import argparse
import platform
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import jax
import numpy as np
from numpy.typing import ArrayLike

from jwnn._support.parallel import cores

DOCS = Path(__file__).parents[1] / "docs"


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--write", action="store_true", help="put the results into docs/")
    return parser


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def seconds(work: Callable[[], object], repeats: int = 5) -> tuple[float, float]:
    """The first call, which compiles, and the best of the later ones."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - start)
    return times[0], min(times[1:], default=times[0])


def spread(values: ArrayLike, digits: int = 3) -> str:
    """The mean and the standard deviation over seeds."""
    return f"{np.mean(values):.{digits}g} ± {np.std(values, ddof=1):.1g}"


def publish(page: str, name: str, text: str, write: bool) -> None:
    """Print `text`, and with `write` put it between a page's `<!-- name -->` and `<!-- end -->`."""
    print(f"\n{name}\n\n{text}", flush=True)
    if write:
        path = DOCS / page
        marked = re.compile(rf"(?<=<!-- {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
        updated, found = marked.subn(lambda _: text + "\n", path.read_text("utf-8"), count=1)
        if not found:
            raise SystemExit(f"{path} has no place marked {name!r}.")
        path.write_text(updated, "utf-8")


def machine() -> str:
    described = Path("/proc/cpuinfo")
    named = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    processor = named[1] if named else platform.machine()
    count = "1 core" if cores() == 1 else f"{cores()} cores"
    return f"{count} ({processor}), {jax.default_backend()}, JAX {jax.__version__}"
