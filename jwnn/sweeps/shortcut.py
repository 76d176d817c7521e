"""When a large sweep may take its recursive steps in blocks and in float32."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jwnn.trainers import Recursive, Trainer

_BLOCK = 16
_FEWEST_RUNS = 300
_FEWEST_SECONDS = 4.0  # of one core; a shorter sweep would lose more by compiling twice
_TRIAL_RUNS = 24
_TOLERANCE = 0.015  # on the trial runs, so that the others stay within twice that


def is_worth_trying(trainer: Trainer, runs: int, seconds: Callable[[], float]) -> bool:
    """For so many runs with such a trainer, each of which takes `seconds` by the exact step."""
    plain = type(trainer) is Recursive and trainer.form == "weight" and trainer.growth is None
    return plain and runs >= _FEWEST_RUNS and runs * seconds() >= _FEWEST_SECONDS


def trial_runs(family: NDArray) -> NDArray:
    """Some of a family to run both ways. The first and the last have its extreme settings."""
    drawn = np.random.default_rng(0).choice(family[1:-1], _TRIAL_RUNS - 2, replace=False)
    return np.array([family[0], *drawn, family[-1]])


def agrees(quick: NDArray, exact: NDArray) -> bool:
    return bool(np.allclose(quick, exact, rtol=_TOLERANCE, atol=0))


def with_blocks(trainer: Any) -> Trainer:
    return trainer if trainer.block > 1 else trainer.replace(block=_BLOCK)


def described(trainer: Trainer, quick: bool) -> dict[str, str]:
    """The columns of the table that say how a run was computed."""
    block = getattr(with_blocks(trainer) if quick else trainer, "block", 1)
    return {
        "steps": f"blocks of {block}" if block > 1 else "exact",
        "precision": "float32" if quick else "float64",
    }
