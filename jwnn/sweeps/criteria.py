"""Information criteria, which weigh a model's fit against its size. Lower is better."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from jwnn.losses import Loss

# The penalty F of one parameter, given the number of samples K.
PENALTIES: dict[str, Callable[[float], float]] = {
    "aic": lambda samples: 2.0,
    "kic": lambda samples: 3.0,
    "bic": lambda samples: np.log(samples),
    "hannan-quinn": lambda samples: 2 * np.log(np.log(samples)),
}


def information_criterion(name: str, noise: NDArray, samples: float, parameters: int) -> float:
    """−2 ln L + F·S, for normal noise whose deviation on each target is `noise`."""
    deviance = samples * np.sum(np.log(2 * np.pi * np.e * np.square(noise)))
    return float(deviance + PENALTIES[name](samples) * parameters)


def robust_aic(loss: Loss, standardised: NDArray, weights: NDArray, parameters: int) -> float:
    """Ronchetti's 2Σρ(e/σ) + αS, with α = 2E[ρ′²]/E[ρ″]."""

    def mean(values: object) -> float:
        return float(np.average(np.asarray(values), axis=0, weights=weights).mean())

    penalty = 2 * mean(loss.influence(standardised) ** 2) / mean(loss.curvature(standardised))
    total = mean(loss.rho(standardised)) * weights.sum() * standardised.shape[1]
    return 2 * total + penalty * parameters
