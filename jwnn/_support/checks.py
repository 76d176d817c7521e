"""Checks of the plain numbers that users pass as settings."""

from numbers import Integral, Real
from typing import Any

from jwnn._support.errors import InputError


def require_count(name: str, value: Any, least: int = 1, most: int | None = None) -> None:
    if not isinstance(value, Integral) or int(value) < least or (most and int(value) > most):
        span = f"{least} to {most}" if most else f"{least} up"
        raise InputError(f"{name} must be a whole number from {span}, but it is {value!r}.")


def require_positive(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1e300):
        raise InputError(f"{name} must be a positive number, but it is {value!r}.")


def require_level(level: Any) -> None:
    """The probability that an interval holds a measurement."""
    if isinstance(level, str | None) or not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, but it is {level!r}.")


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, Integral):
        raise InputError(f"seed must be a whole number, but it is {seed!r}.")
    return int(seed) % 2**32
