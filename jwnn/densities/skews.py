"""A smooth change of variable under which a lopsided distribution needs fewer symmetric units."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_BEND = 2.0  # the distance from the median, in standard units, over which the slope changes
_MOST = 0.9


class Skew(NamedTuple):
    """u = x − amount·(√(b² + x²) − b), which rises everywhere since |amount| < 1."""

    amount: float

    @classmethod
    def of(cls, samples: NDArray) -> Skew:
        """The one that balances the tails of samples whose median is zero."""
        tails = np.quantile(samples, [0.02, 0.05, 0.1, 0.9, 0.95, 0.98])
        return cls(float(np.clip(tails.sum() / max(_bowl(tails).sum(), 1e-9), -_MOST, _MOST)))

    def __call__(self, x: NDArray) -> NDArray:
        return x - self.amount * _bowl(x)

    def slope(self, x: NDArray) -> NDArray:
        return 1 - self.amount * x / np.hypot(_BEND, x)

    def inverse(self, u: NDArray) -> NDArray:
        shifted, squeeze = u - self.amount * _BEND, 1 - self.amount**2
        return (shifted + self.amount * np.hypot(shifted, _BEND * squeeze**0.5)) / squeeze


def _bowl(x: NDArray) -> NDArray:
    return np.hypot(_BEND, x) - _BEND
