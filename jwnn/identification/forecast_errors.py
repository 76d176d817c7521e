"""What a forecast adds to a free run: the part of the last errors that lasts, and a band."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn.data.lags import age, regress
from jwnn.identification.batches import roll, start
from jwnn.identification.ensemble import Ensemble
from jwnn.identification.records import Records
from jwnn.noise.distribution import Noise
from jwnn.noise.fitting import Errors, Form, fit_noise

LEVELS = np.array([0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99, 0.997, 0.9999])
_RECENT, _LASTING = 4, 32  # errors that are read, and steps for which they may matter
_ORIGINS, _HORIZONS = 1024, 16
MOST_STEPS = 10_000_000


class ForecastErrors(Component):
    """In standard units. Horizons count from 1."""

    carry: NDArray  # (horizons, recent errors × outputs, outputs)
    noises: tuple[Noise, ...]  # σ of each output's error, by log horizon and prediction
    quantiles: NDArray  # (levels, outputs) of |error|/σ

    @classmethod
    def fit(cls, ensemble: Ensemble, records: Records, optimism: NDArray) -> Self:
        """From forecasts within the training records, with errors scaled up to held-out ones."""
        ages, outputs = age(records.live), ensemble.outputs
        longest = int(np.clip(np.median(ages[records.live]), 2, 512 if ensemble.inputs else 64))
        y = records.measured
        origins = np.flatnonzero(ages >= ensemble.warmup)
        origins = origins[np.unique(np.linspace(0, len(origins) - 1, _ORIGINS).astype(int))]
        ahead = np.minimum(origins[:, None] + np.arange(longest), len(y) - 1)
        unbroken = ages[ahead] - ages[origins, None] == np.arange(longest)

        started = start(ensemble, records.u, y, origins, records.gate)
        predicted = roll(ensemble, started.states, np.nan_to_num(records.u[ahead]))[1]
        errors = np.where(
            unbroken[..., None] & (abs(predicted) < 100), y[ahead] - predicted, np.nan
        )
        recent = _recent(started.errors)
        ridge = 1e-3 * np.mean(recent**2) + 1e-30
        lasting = _LASTING if ensemble.inputs else 2  # a series has been trained to forecast
        carry = np.array([regress(recent, own, ridge) for own in errors.swapaxes(0, 1)[:lasting]])
        errors[:, : len(carry)] -= np.einsum("nr,hro->nho", recent, carry)

        horizons = np.unique(np.geomspace(1, longest, _HORIZONS).round().astype(int))
        errors, predicted = errors[:, horizons - 1], predicted[:, horizons - 1]
        # What a plant gets wrong on new inputs builds up over a run, as its training errors do.
        known = np.isfinite(errors)
        squares = np.where(known, errors**2, 0).sum(0) / np.maximum(known.sum(0), 1) + 1e-30
        built_up = squares / squares.max(0) if ensemble.inputs else 1
        errors *= np.sqrt(1 + (optimism**2 - 1) * built_up)

        # Forecasts that overlap tell little more than one, so a short record needs a margin.
        errors *= 1 + 2 * np.minimum(horizons, 20)[:, None] / records.live.sum()

        floors = records.scaling.noise_floor
        fitted = [
            _distribution(horizons, predicted[..., k], errors[..., k], floors[k])
            for k in range(outputs)
        ]
        noises, quantiles = zip(*fitted, strict=True)
        return cls(carry, noises, np.transpose(quantiles))

    @classmethod
    def without_carry(cls, noises: tuple[Noise, ...], quantiles: NDArray) -> Self:
        """For a model whose errors do not last."""
        return cls(np.zeros((1, _RECENT * len(noises), len(noises))), noises, quantiles)

    def corrected(self, predicted: NDArray, errors: NDArray) -> NDArray:
        """Forecasts (origins, steps, outputs), given the `errors` of each one's warm-up."""
        carry = self.carry[: predicted.shape[1]]
        lasting = np.einsum("nr,hro->nho", _recent(errors), carry)
        return predicted + np.pad(lasting, ((0, 0), (0, predicted.shape[1] - len(carry)), (0, 0)))

    def half_width(self, horizons: NDArray, predicted: NDArray, level: float) -> NDArray:
        """For predictions (samples, outputs), each made from its own number of steps before."""
        scales = [
            noise.scale(_features(horizons, own)) * np.interp(level, LEVELS, quantiles)
            for noise, own, quantiles in zip(
                self.noises, predicted.T, self.quantiles.T, strict=True
            )
        ]
        return np.column_stack(scales)

    def farness(self, horizons: NDArray) -> NDArray:
        """0 for the next sample, rising to 1 where the band stops widening."""
        return np.clip(np.log(horizons) / max(self.noises[0].knots[0, -1], 1e-9), 0, 1)

    def widened(self, near: NDArray, far: NDArray) -> Self:
        """With the logarithm of each output's band raised by `near` at first, and `far` at last."""

        def raised(noise: Noise, near: float, far: float) -> Noise:
            rise = near + (far - near) * self.farness(np.exp(noise.knots[0]))
            return noise.replace(heights=noise.heights + np.outer([1, 0], rise))

        return self.replace(noises=tuple(map(raised, self.noises, near, far, strict=True)))

    def drifting(self) -> Self:
        """With a band that goes on to widen as a random walk does, as an integrator's must."""

        def longer(noise: Noise) -> Noise:
            knots, heights = (
                np.pad(own, ((0, 0), (0, 1)), "edge") for own in (noise.knots, noise.heights)
            )
            knots[0, -1] = np.log(MOST_STEPS)
            heights[0, -1] += (knots[0, -1] - knots[0, -2]) / 2
            return noise.replace(knots=knots, heights=heights)

        return self.replace(noises=tuple(map(longer, self.noises)))

    def evened(self) -> Self:
        """With a band that no longer depends on the prediction, for a plant that has changed."""

        def even(noise: Noise) -> Noise:
            by_horizon, by_prediction = noise.heights
            heights = np.stack([by_horizon + by_prediction.mean(), 0 * by_prediction])
            return noise.replace(heights=heights)

        return self.replace(noises=tuple(map(even, self.noises)))


def _distribution(
    horizons: NDArray, predicted: NDArray, errors: NDArray, floor: float
) -> tuple[Noise, NDArray]:
    """σ of one output's errors, (origins, horizons), and the quantiles of |error|/σ."""
    known, features = np.isfinite(errors), _features(horizons, predicted)
    # The errors of neighbouring origins and horizons are far from independent.
    values, weights = errors[known], np.full(known.sum(), 0.2)
    found = Errors(features[known.ravel()], values, 0 * values, weights)
    noise = fit_noise(found, floor, Form(varies_with=[0, 1]))

    def sizes(noise: Noise) -> NDArray:
        return np.abs(errors) / noise.scale(features).reshape(errors.shape) + 1e-9

    # Tails differ with the horizon, and it is they that a band must follow.
    seen = known.any(0)
    tails = np.log(np.nanquantile(sizes(noise)[:, seen], 0.93, axis=0))
    rise = np.interp(noise.knots[0], np.log(horizons[seen]), tails - tails.mean())
    noise = noise.replace(heights=noise.heights + np.outer([1, 0], rise))
    return noise, np.quantile(sizes(noise)[known], LEVELS)


def _recent(errors: NDArray) -> NDArray:
    return errors[:, :_RECENT].reshape(len(errors), -1)


def _features(horizons: NDArray, predicted: NDArray) -> NDArray:
    logs = np.broadcast_to(np.log(horizons), predicted.shape)
    return np.column_stack([logs.ravel(), predicted.ravel()])
