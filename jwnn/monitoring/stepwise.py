"""A robust regression on those few of many candidate terms that earn their place."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn.data.lags import with_constant
from jwnn.losses import Cauchy

_PASSES = 3
_ROWS_PER_TERM = 10
_REACH = 3.0  # of the loss, in standard deviations


class Stepwise(NamedTuple):
    """Candidates that were not chosen have zeros. The constant comes last."""

    coefficients: NDArray
    covariance: NDArray  # of those, in units of the noise's variance

    @classmethod
    def fit(cls, terms: NDArray, y: NDArray, floor: float) -> Self:
        """From the rows without a gap. `floor` is the least noise that `y` can show."""
        whole = np.isfinite(terms).all(1) & np.isfinite(y)
        terms, y = with_constant(terms[whole]), y[whole]
        residuals = y - np.median(y)
        for _ in range(_PASSES):
            roots = np.sqrt(Cauchy().unit_weight(residuals / (_REACH * spread(residuals, floor))))
            weighted = terms * roots[:, None]
            chosen = chosen_terms(weighted, y * roots, floor)
            inverse = np.linalg.pinv(weighted[:, chosen])
            coefficients = np.zeros(terms.shape[1])
            coefficients[chosen] = inverse @ (y * roots)
            residuals = y - terms @ coefficients
        covariance = np.zeros((terms.shape[1],) * 2)
        covariance[np.ix_(chosen, chosen)] = inverse @ inverse.T
        return cls(coefficients, covariance)

    def predict(self, terms: NDArray) -> NDArray:
        return terms @ self.coefficients[:-1] + self.coefficients[-1]

    def leverage(self, terms: NDArray) -> NDArray:
        """The variance of each prediction, in units of the noise's."""
        chosen = np.flatnonzero(self.covariance.diagonal())
        terms = np.column_stack([terms[:, chosen[:-1]], np.ones(len(terms))])[:, : len(chosen)]
        return np.maximum(((terms @ self.covariance[np.ix_(chosen, chosen)]) * terms).sum(1), 0)


def chosen_terms(terms: NDArray, y: NDArray, floor: float) -> list[int]:
    """Forward selection from the last column on, for as long as the extended BIC falls."""
    rows, count = terms.shape
    both = np.column_stack([terms, y])
    gram, chosen = both.T @ both, [count - 1]
    sizes, price = np.diag(gram)[:-1].copy(), np.log(rows * count)
    while len(chosen) <= rows // _ROWS_PER_TERM:
        pivot = gram[chosen[-1]]
        gram = gram - np.outer(pivot, pivot) / pivot[chosen[-1]]
        left = np.diag(gram)[:-1]
        gains = gram[-1, :-1] ** 2 / np.where(left > 1e-10 * sizes, left, np.inf)
        if rows * gains.max() < price * max(gram[-1, -1] - gains.max(), rows * floor**2):
            break
        chosen.append(int(gains.argmax()))
    return chosen


def spread(values: NDArray, floor: float) -> float:
    """The standard deviation, if they are normal. Wild ones do not raise it, nor ties lower it."""
    sizes = np.abs(values - np.nanmedian(values))
    return max(float(np.nanquantile(sizes, 0.8)) / 1.2816, floor)
