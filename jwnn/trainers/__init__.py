"""Trainers: rules that improve any model's parameters. Importing one registers its name."""

from jwnn.trainers.base import Rows, State, Trainer
from jwnn.trainers.growth import Growth, PublishedGrowth
from jwnn.trainers.levenberg_marquardt import LevenbergMarquardt
from jwnn.trainers.recursive import Recursive

__all__ = [
    "Growth",
    "LevenbergMarquardt",
    "PublishedGrowth",
    "Recursive",
    "Rows",
    "State",
    "Trainer",
]
