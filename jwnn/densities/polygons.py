"""A density that is straight between knots, and so has an exact CDF and quantiles."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component

_TOLERANCE = 3e-5  # of a knot's height: a line that passes this near makes the knot needless


class Polygon(Component):
    """`heights` at rising `knots`, joined by lines, and zero beyond. The area is 1."""

    knots: NDArray
    heights: NDArray

    @classmethod
    def through(cls, knots: NDArray, heights: NDArray) -> Self:
        """The density nearest in shape: negative heights become zero, and the area 1."""
        heights = np.maximum(heights, 0)
        first, last = np.flatnonzero(heights)[[0, -1]]
        support = slice(max(first - 1, 0), last + 2)
        knots, heights = _thinned(knots[support], heights[support])
        return cls(knots, heights / np.trapezoid(heights, knots))

    def pdf(self, x: NDArray) -> NDArray:
        return np.interp(x, self.knots, self.heights, left=0, right=0)

    def cdf(self, x: NDArray) -> NDArray:
        inside = np.clip(x, self.knots[0], self.knots[-1])
        side = np.searchsorted(self.knots, inside, "right") - 1
        area = (inside - self.knots[side]) * (self.heights[side] + self.pdf(inside)) / 2
        return np.minimum(self._areas[side] + area, 1)

    def quantile(self, share: NDArray) -> NDArray:
        side = np.clip(np.searchsorted(self._areas, share) - 1, 0, len(self.knots) - 2)
        run, start = self.knots[side + 1] - self.knots[side], self.heights[side]
        area, slope = share - self._areas[side], (self.heights[side + 1] - start) / run
        end = np.sqrt(np.maximum(start**2 + 2 * slope * area, 0))  # the height at the quantile
        return self.knots[side] + np.minimum(2 * area / np.maximum(start + end, 1e-300), run)

    def is_density(self) -> bool:
        return bool(
            np.shape(self.knots) == np.shape(self.heights)
            and (np.diff(self.knots) > 0).all()
            and (self.heights >= 0).all()
            and np.isclose(np.trapezoid(self.heights, self.knots), 1)
        )

    @cached_property
    def _areas(self) -> NDArray:
        """The CDF at each knot."""
        areas = np.cumsum(np.diff(self.knots) * (self.heights[:-1] + self.heights[1:]))
        return np.append(0, areas / areas[-1])


def _thinned(knots: NDArray, heights: NDArray) -> tuple[NDArray, NDArray]:
    """Drop every other knot where the line between its neighbours would do, several times over."""
    for _ in range(8):
        line = np.interp(knots, knots[::2], heights[::2])
        kept = abs(line - heights) > _TOLERANCE * heights
        kept[::2] = kept[-1] = True
        knots, heights = knots[kept], heights[kept]
    return knots, heights
