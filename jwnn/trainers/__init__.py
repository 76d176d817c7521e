"""Trainers: rules that improve any model's parameters. Importing one registers its name."""

from jwnn.trainers.base import Rows, State, Trainer
from jwnn.trainers.growth import Growth, PublishedGrowth
from jwnn.trainers.k_means import KMeans
from jwnn.trainers.least_squares import LeastSquares
from jwnn.trainers.levenberg_marquardt import LevenbergMarquardt
from jwnn.trainers.minibatch import Optax
from jwnn.trainers.normalised import ConstantStep, Normalised
from jwnn.trainers.recursive import Recursive
from jwnn.trainers.sliding_window import SlidingWindow

__all__ = [
    "ConstantStep",
    "Growth",
    "KMeans",
    "LeastSquares",
    "LevenbergMarquardt",
    "Normalised",
    "Optax",
    "PublishedGrowth",
    "Recursive",
    "Rows",
    "SlidingWindow",
    "State",
    "Trainer",
]
