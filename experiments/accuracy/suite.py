"""What a suite of the benchmark is made of."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

type Figures = dict[str, dict[str, float]]  # for each row of the report, its figures by name
type Method = Callable[[Any], Figures]  # measures itself on a suite's problem


class Case(NamedTuple):
    suite: str
    name: str
    dirty: bool
    split: int = 0
    rows: int = 0  # the quick form's cap on training rows; 0 follows the protocol


class Suite(NamedTuple):
    name: str
    errors: Sequence[str]  # the figures that are compared; lower is better
    dirt: str  # what a dirty case has
    full: Sequence[Case]
    quick: Sequence[Case]
    problem: Callable[[Path, Case], Any]
    jwnn: Method
    trivial: Method  # stands in for a method that gives no answer
    peers: Callable[[Case], Mapping[str, Method]]
    published: Mapping[str, float] = {}
