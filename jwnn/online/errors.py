"""The law of the errors that a stream makes before it learns each row, kept up to date."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from jwnn._support.shapes import PerOutput, Sample
from jwnn.noise.distribution import Noise
from jwnn.noise.mixture import LEAST_WIDTH, Mixture
from jwnn.online.change_detector import Watch
from jwnn.trainers.base import State

_SLOWEST = 0.002
DEGREES = 12.0  # of the Student law of inliers, where no fit has measured it
FEWEST_FOR_INTERVALS = 5  # rows


class Errors(State, name="stream-errors"):
    """For each target, an inlier's scale is `calibration`·√(σ(x)² + variance of ŷ)."""

    knots: Any  # with `heights`, how a fit found σ to vary, as in `Noise`
    heights: Any
    law: Mixture  # its width is in the units of y
    calibration: Any
    mean_square: Any  # of the inliers' errors, lately
    outliers: Any  # how many rows were flagged
    rows: Any  # how many were used, and how many skipped

    @classmethod
    def of_fit(cls, noises: tuple[Noise, ...], outliers: Any, rows: Any) -> Self:
        def stacked(name: str, of: Any) -> Any:
            return np.array([getattr(own, name) for own in of], float)

        laws = [noise.mixture for noise in noises]
        law = Mixture(**{name: stacked(name, laws) for name in ("share", "width", "degrees")})
        shape = stacked("knots", noises), stacked("heights", noises)
        squares = np.exp(2 * stacked("level", noises))
        counts = np.array(outliers, float), np.array(rows, float)
        return cls(*shape, law, np.ones(len(noises)), squares, *counts)

    @classmethod
    def unknown(cls, inputs: int, targets: int) -> Self:
        knots = np.tile([0.0, 1.0], (inputs + 1, 1))
        noise = Noise(0.0, knots, 0 * knots, Mixture(width=3.0, degrees=DEGREES))
        return cls.of_fit((noise,) * targets, np.zeros(targets), (0, 0))

    def noises(self, watch: Watch) -> tuple[Noise, ...]:
        """In the form that a fit gives."""
        knots = np.array(self.knots)
        knots[:, -1] += watch.shifted[:, None]
        laws = zip(*map(np.ravel, (self.law.share, self.law.width, self.law.degrees)), strict=True)
        heights = self.heights * (watch.opened == 0)[:, None, None]
        parts = np.log(watch.noise), knots, heights, (Mixture(1.0, *law) for law in laws)
        return tuple(map(Noise, *parts))

    def stretch(self, x: Sample, predicted: PerOutput, watch: Watch) -> PerOutput:
        """σ(x)/σ. It is 1 once the function has changed, since the fit's noise may have too."""
        features = jnp.hstack(
            [jnp.tile(x, (len(predicted), 1)), (predicted - watch.shifted)[:, None]]
        )
        climbed = (features[..., None] - self.knots[..., :-1]) / jnp.diff(self.knots)
        rises = jnp.clip(climbed, 0, 1) * jnp.diff(self.heights)
        logarithm = rises.sum((1, 2)) + self.heights[..., 0].sum(1)
        return jnp.where(watch.opened == 0, jnp.exp(logarithm), 1)

    def outlier_probability(self, error: PerOutput, scale: PerOutput) -> PerOutput:
        law = self.law.replace(width=jnp.maximum(self.law.width / scale, 3))
        return law.outlier_probability(jnp.clip(error / scale, -1e12, 1e12))

    def after(
        self,
        error: PerOutput,
        scale: PerOutput,
        weights: PerOutput,
        watch: Watch,
        informs: Any = True,
    ) -> tuple[Self, PerOutput]:
        """A step of expectation–maximisation. Also gives the probability of an outlier."""
        outlier, law = self.outlier_probability(error, scale), self.law
        pace = informs * jnp.minimum(weights * jnp.maximum(1 / (watch.since + 10), _SLOWEST), 0.25)
        inlier_pace = pace * (1 - outlier)
        # A quantile decides the calibration, so that intervals hold whatever the true tails are.
        nine_tenths = 1.645 + 1.524 / law.degrees + 1.7 / law.degrees**2
        beyond = jnp.abs(error) > nine_tenths * scale
        wide = 3 * error**2 / (2 + (error / law.width) ** 2)
        square = law.width**2 + jnp.minimum(pace * outlier / law.share, 0.3) * (wide - law.width**2)
        least = jnp.where(weights > 0, LEAST_WIDTH * self.calibration * watch.noise, 0)
        share = jnp.clip(law.share + pace * (outlier - law.share), 1e-3, 0.45)
        used = (weights > 0).any()
        after = self.replace(
            law=law.replace(
                share=jnp.where(weights > 0, share, law.share),
                width=jnp.where(weights > 0, jnp.maximum(jnp.sqrt(square), least), law.width),
            ),
            calibration=self.calibration * jnp.exp(5 * inlier_pace * (beyond - 0.1)),
            mean_square=self.mean_square + 2 * inlier_pace * (error**2 - self.mean_square),
            outliers=self.outliers + ((weights > 0) & (outlier > 0.5)),
            rows=self.rows + jnp.stack([used, ~used]),
        )
        return after.replace(calibration=jnp.clip(after.calibration, 0.01, 100)), outlier
