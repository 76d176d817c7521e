"""The latest values of some signals, as means over windows that double in length."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

UNKNOWN = 1e6  # the doubt of a value from before the first row


def windows(edges: tuple[int, ...]) -> NDArray:
    """(rows, windows): means from each lag in `edges` up to the next. The present row is last."""
    lags = np.arange(edges[-1])[::-1, None]
    inside = (lags >= edges[:-1]) & (lags < edges[1:])
    return inside / inside.sum(0)


class Doubted(NamedTuple):
    values: NDArray
    doubts: NDArray  # how far each may be off, where another has had to stand in


class Past(NamedTuple):
    """In a gap the last value stands in, and its doubt grows from one `step` to the `most`."""

    latest: Doubted  # (rows, signals), oldest first
    staleness: NDArray  # rows since each signal had a value
    windows: NDArray  # (rows + 1, windows): the weights of those rows and of the present one
    step: NDArray
    most: NDArray

    @classmethod
    def before(cls, signals: NDArray, edges: tuple[int, ...]) -> Self:
        """For signals like these, with a window from each lag in `edges` up to the next."""
        nothing = np.zeros((edges[-1] - 1, signals.shape[1]))
        steps = np.ma.masked_invalid(np.diff(signals, axis=0)).std(0).filled(UNKNOWN)
        latest = Doubted(nothing, nothing + UNKNOWN)
        most = np.sqrt(2) * np.nanstd(signals, axis=0)
        return cls(latest, nothing[0], windows(edges), steps, most)

    def through(self, rows: NDArray) -> tuple[Self, Doubted]:
        """Also gives each row's windows, (rows, signals, windows). NaN is a gap."""
        kept, signals = len(self.latest.values), np.arange(len(self.step))
        values = np.vstack([self.latest.values, rows])
        doubts = np.vstack([self.latest.doubts, np.zeros_like(rows)])
        index = np.arange(len(values))[:, None]
        source = np.maximum.accumulate(np.where(np.isnan(values), 0, index))
        earlier = self.staleness * ((source == kept - 1) & (index >= kept))
        staleness = index - source + earlier
        grown = np.minimum(self.step * staleness, self.most)
        both = values[source, signals], np.maximum(doubts[source, signals], grown)
        means = (sliding_window_view(own, kept + 1, axis=0) @ self.windows for own in both)
        latest = Doubted(*(own[-kept:] for own in both))
        return self._replace(latest=latest, staleness=staleness[-1]), Doubted(*means)
