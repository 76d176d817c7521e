"""Records cut into segments of one length, which are the rows that a trainer sees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.data.lags import age, drives, runs
from jwnn.identification.records import Records
from jwnn.models.feedback.base import Feedback
from jwnn.models.feedback.narx import Narx

ALL = 10**9  # a horizon that no segment reaches


class Segments(NamedTuple):
    """Each has `warmup` samples in which a model reads the measurements, and then runs free."""

    records: Records
    samples: NDArray  # (segments, steps)
    inside: NDArray  # False where a segment is only filled up to the common length
    warmup: int

    def weights(self, skip: int) -> NDArray:
        """(segments, cells), so that each sample counts once, after the first `skip`."""
        counted = self.inside & (np.arange(self.samples.shape[1]) >= skip)
        repeats = np.bincount(self.samples[counted], minlength=len(self.records.y))
        shares = counted / np.maximum(repeats[self.samples], 1)
        known = np.isfinite(self.records.measured[self.samples])
        return (shares[..., None] * known).reshape(len(shares), -1)

    def targets(self) -> NDArray:
        return np.nan_to_num(self.records.measured[self.samples]).reshape(len(self.samples), -1)

    def alone(self, model: Feedback, horizon: int) -> NDArray:
        """For each step, how long `model` has been on its own, with 0 where it reads.

        After the warm-up, it reads its lags anew after each `horizon` samples.
        """
        since = np.arange(self.samples.shape[1]) - self.warmup
        phase = since % (horizon + model.order // model.outputs)
        return np.where((since >= 0) & (phase < horizon), phase + 1, 0)

    def rows(self, model: Feedback, delays: tuple[int, ...], horizon: int = ALL) -> NDArray:
        """X for `model`, on free runs of up to `horizon` samples."""
        records, steps = self.records, np.arange(self.samples.shape[1])
        lags, reading = model.order // model.outputs, self.alone(model, horizon) == 0
        trust = np.isfinite(records.measured[self.samples]) & (reading & self.inside)[..., None]
        if isinstance(model, Narx):  # it needs whole lags before it can stand in for a sample
            trust |= ((steps < lags) | ~self.inside)[..., None]
        else:
            known = age(np.isfinite(records.u).all(1))[self.samples]
            trust &= (known >= max(delays, default=0))[..., None]
        drive = drives(records.u, delays, model.drives, self.samples)
        columns = np.concatenate([drive, records.y[self.samples], trust], axis=-1)
        return columns.reshape(len(columns), -1)


def cut(records: Records, chosen: NDArray, count: int, steps: int, warmup: int) -> Segments:
    """`count` segments, spread evenly over the `chosen` samples. None crosses a gap."""
    pieces = runs(chosen & records.live)
    pieces = pieces[pieces[:, 1] - pieces[:, 0] > warmup + 1]
    lengths = pieces[:, 1] - pieces[:, 0]
    needed = np.cumsum(covering(lengths, steps, warmup))
    owners = np.searchsorted(needed, (np.arange(count) + 0.5) * needed[-1] / count)
    starts = np.zeros(count, int)
    for owner in np.unique(owners):
        room = max(lengths[owner] - steps, 0)
        starts[owners == owner] = np.round(np.linspace(0, room, np.sum(owners == owner)))
    offsets = starts[:, None] + np.arange(steps)
    length = lengths[owners, None]
    return Segments(records, pieces[owners, :1] + offsets % length, offsets < length, warmup)


def needed(chosen: NDArray, steps: int, warmup: int) -> int:
    """How many segments cover all the `chosen` samples."""
    lengths = np.diff(runs(chosen)).ravel()
    return int(covering(lengths[lengths > warmup + 1], steps, warmup).sum())


def covering(lengths: NDArray, steps: int, warmup: int) -> NDArray:
    return -(-(lengths - warmup) // (steps - warmup))
