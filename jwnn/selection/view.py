"""The inputs as the candidates see them: as they are, warped where skewed, and ranked."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.data.dataset import Data
from jwnn.models import Linear, Model
from jwnn.models.views import Ranked, Warped

HIGHEST_RANK = 1.75  # so that ranks have a deviation of about 1
LEAST_SKEW = 1.0
_MOST_WARPED, _MOST_RANKED = 12, 256
_KNEES = np.array([0.03, 0.1, 0.3, 1, 3])  # in standard deviations
_STEPS = 16  # of a rank
_ROWS = 10_000


class View(NamedTuple):
    """Its columns are the data's own, then the `warped` ones, and then the `ranked` ones."""

    owners: NDArray  # for each of the data's columns, a label that a column's categories share
    warped: tuple[int, ...]
    warp: Params
    ranked: tuple[int, ...]
    rank: Params

    @classmethod
    def of(cls, data: Data) -> Self:
        X = data.with_gaps(data.training()[:_ROWS])
        columns = [column[np.isfinite(column)] for column in X.T]
        levels = [len(np.unique(column)) for column in columns]
        skews = np.array(
            [abs(skew(x)) if n > 5 else 0 for x, n in zip(columns, levels, strict=True)]
        )
        warped = tuple(int(j) for j in np.argsort(-skews)[:_MOST_WARPED] if skews[j] > LEAST_SKEW)
        ranked = tuple(j for j, count in enumerate(levels) if count > 2)
        ranked = ranked if len(ranked) <= _MOST_RANKED else ()
        warps = np.reshape([fit_warp(columns[j]) for j in warped], (-1, 4)).T
        ranks = np.reshape([_fit_rank(columns[j]) for j in ranked], (-1, 3, _STEPS)).swapaxes(0, 1)
        owners, features = data.inputs.owners, len(data.inputs.features)
        owners[features:] += owners.max() + 1  # a marker is a group of its own
        return cls(
            owners,
            warped,
            dict(zip(Warp._fields, warps, strict=True)),
            ranked,
            dict(zip(("shifts", "dilations", "amplitudes"), ranks, strict=True)),
        )

    def __call__(self, X: NDArray) -> NDArray:
        warping, ranking = Warped(Linear(), self.warped), Ranked(Linear(), self.ranked)
        chunks = np.array_split(X, len(X) // _ROWS + 1)
        return np.vstack([ranking.view(self.rank, warping.view(self.warp, one)) for one in chunks])

    def around(self, model: Model, params: Params) -> tuple[Model, Params]:
        """A `model` of this view's columns, as one of the data's."""
        if self.ranked:
            model, params = Ranked(model, self.ranked).around(params, self.rank)
        if self.warped:
            model, params = Warped(model, self.warped).around(params, self.warp)
        return model, params

    @property
    def sources(self) -> NDArray:
        """For each of the view's columns, the data's column that it is made from."""
        return np.array([*range(len(self.owners)), *self.warped, *self.ranked])

    @property
    def groups(self) -> NDArray:
        """For each column, a label that only the categories of one input share."""
        extra = len(self.warped) + len(self.ranked)
        return np.append(self.owners, self.owners.max() + 1 + np.arange(extra))

    @property
    def plain(self) -> NDArray:
        """The columns that keep distances: all but the ranks."""
        return np.arange(len(self.owners) + len(self.warped))

    @property
    def ranks(self) -> NDArray:
        return len(self.plain) + np.arange(len(self.ranked))

    @property
    def ordinal(self) -> NDArray:
        """The ranks, and the columns that have too few values to need one."""
        return np.append(np.setdiff1d(np.arange(len(self.owners)), self.ranked), self.ranks)

    def strongest(self, columns: NDArray, relevance: NDArray, count: int) -> NDArray:
        """Up to `count` of `columns`, in order, by the `relevance` of all views of their source."""
        by_source = np.bincount(self.sources, relevance)[self.sources[columns]]
        return np.sort(columns[np.argsort(-by_source, kind="stable")[:count]])


class Warp(NamedTuple):
    """gain·asinh((x − origin)/knee) − shift."""

    origin: float
    knee: float
    gain: float
    shift: float

    def __call__(self, x: NDArray) -> NDArray:
        return self.gain * np.arcsinh((x - self.origin) / self.knee) - self.shift


def fit_warp(x: NDArray) -> Warp:
    """The one that leaves the least skew, with mean 0 and deviation 1."""
    origin = x.min() if skew(x) > 0 else x.max()
    warps = (Warp(origin, knee, 1, 0) for knee in _KNEES * x.std())
    best = min(warps, key=lambda warp: abs(skew(warp(x))))
    warped = best(x)
    return best._replace(gain=1 / warped.std(), shift=warped.mean() / warped.std())


def skew(x: NDArray) -> float:
    return float(np.mean(((x - x.mean()) / x.std()) ** 3))


def _fit_rank(x: NDArray) -> NDArray:
    """A smooth step between each two quantiles, as high as the share of the rows that it passes."""
    quantiles = np.quantile(x, np.linspace(0, 1, _STEPS + 1), method="nearest")
    values, counts = np.unique(quantiles, return_counts=True)
    heights = np.diff(np.cumsum(counts) - counts / 2)
    steps = np.array([(values[1:] + values[:-1]) / 2, np.diff(values) / 1.3, heights])
    steps[2] *= HIGHEST_RANK / heights.sum()
    return np.hstack([steps, np.tile([[0], [1], [0]], _STEPS - len(heights))])
