"""The value that `density` hands back: a probability distribution in the user's units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jwnn._support.checks import require_count
from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn.data.columns import Columns, as_numbers
from jwnn.data.results import JobResult
from jwnn.data.summary import Summary
from jwnn.densities.polygons import Polygon

SHOWN_SHARES = (0.01, 0.25, 0.5, 0.75, 0.99)


class DensitySummary(Summary):
    method: str = static()
    kernel: str = static()  # with `units`, of the leading network if several are averaged
    units: int = static()
    networks: int = static()
    histogram_error: float | None = static()
    quantiles: tuple[float, ...] = static()  # at `SHOWN_SHARES`

    def as_dict(self) -> dict[str, Any]:
        quantiles = dict(zip(map(str, SHOWN_SHARES), self.quantiles, strict=True))
        return super().as_dict() | {"quantiles": quantiles}

    def lines(self) -> Iterator[tuple[str, str]]:
        others = f", averaged with {self.networks - 1} runner(s)-up" if self.networks > 1 else ""
        yield "density of", self.target[0]
        yield "model", f"{self.units} {self.kernel} unit(s) by {self.method}{others}"
        if self.histogram_error is not None:
            yield "histogram RMSE", f"{self.histogram_error:.4g}"
        # An offset must not hide the digits in which the quantiles differ.
        digits = 4 + int(np.log10(max(1, abs(self.quantiles[2]) / (np.ptp(self.quantiles) or 1))))
        for share, value in zip(SHOWN_SHARES, self.quantiles, strict=True):
            yield f"{share:>3.0%} lie below", f"{value:.{digits + 1}g}"


class Density(JobResult):
    """A true density: never negative, with area 1. Results are shaped like their arguments."""

    polygon: Polygon  # in standard units
    centre: float
    spread: float
    summary: DensitySummary

    def pdf(self, x: ArrayLike) -> NDArray:
        """The probability density at `x`; NaN where `x` is."""
        return self.polygon.pdf(self._standard(x)) / self.spread

    def cdf(self, x: ArrayLike) -> NDArray:
        """The probability of a value up to `x`."""
        return self.polygon.cdf(self._standard(x))

    def quantile(self, share: ArrayLike) -> NDArray:
        """The value below which `share` of the distribution lies: the inverse of `cdf`."""
        shares = _numbers(share)
        if ((shares < 0) | (shares > 1)).any():
            raise InputError(f"A quantile needs a share from 0 to 1, but got {share!r}.")
        return self.centre + self.spread * self.polygon.quantile(shares)

    def sample(self, size: int | tuple[int, ...] = 1, seed: Any = None) -> NDArray:
        """Random draws. `seed` is a number or a NumPy generator; without it, each call differs."""
        for length in size if isinstance(size, tuple) else (size,):
            require_count("size", length, least=0)
        return self.quantile(np.random.default_rng(seed).random(size))

    @property
    def targets(self) -> Columns:
        """The one column is both what a density reads and what it describes."""
        return self.inputs

    def score(self, X: Any, y: Any = None) -> dict[str, Any]:
        """How well the samples `X` follow this distribution. `y` is unused.

        `log_density` is the mean over those that it allows, and `outside` counts the others.
        `cdf_error` is Kolmogorov's distance: the largest gap between its CDF and theirs.
        """
        x = self._column(X)
        x = np.sort(x[np.isfinite(x)])
        if not len(x):
            raise InputError("No row to compare with has a value.")
        heights, gaps = self.pdf(x), np.arange(1, len(x) + 1) / len(x) - self.cdf(x)
        return {
            "rows": len(x),
            "log_density": [
                np.log(heights[heights > 0]).mean().item() if heights.any() else np.nan
            ],
            "outside": [int((heights == 0).sum())],
            "cdf_error": [max(gaps.max(), 1 / len(x) - gaps.min()).item()],
        }

    def tabulate(self, X: Any, level: float = 0.95) -> dict[str, NDArray]:
        """The columns that `jwnn predict` writes. `level` is unused."""
        x, (name,) = self._column(X), self.inputs.labels
        return {f"{name}_pdf": self.pdf(x), f"{name}_cdf": self.cdf(x)}

    def cautions(self, X: Any) -> list[str]:
        """What to know before trusting the table for `X`."""
        x = self._column(X)
        counts = {
            "lack a value, and stay empty": np.isnan(x).sum(),
            "lie where the density is zero": (self.pdf(x) == 0).sum(),
        }
        return [f"{count} row(s) {what}." for what, count in counts.items() if count]

    def verify(self) -> None:
        if not (self.polygon.is_density() and self.spread > 0 and np.isfinite(self.centre)):
            raise ValueError("its curve is not a density")
        self.tabulate(np.zeros(1))

    def _standard(self, x: ArrayLike) -> NDArray:
        return (_numbers(x) - self.centre) / self.spread

    def _column(self, table: Any) -> NDArray:
        return self.inputs.encode(table)[:, 0]


def _numbers(values: ArrayLike) -> NDArray:
    numbers = as_numbers(np.atleast_1d(values))
    if numbers is None:
        raise InputError("A density takes numbers, but it was given text or dates.")
    return numbers.reshape(np.shape(values))
