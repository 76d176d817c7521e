"""The distribution of the errors that a stream makes before it learns each row, kept up to date."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from jwnn._support.component import Component
from jwnn._support.shapes import PerOutput, Sample
from jwnn.data.summary import Summary
from jwnn.noise.distribution import Noise
from jwnn.noise.mixture import LEAST_WIDTH, Mixture
from jwnn.online.adaptation import Adaptation
from jwnn.online.tracking import Learnt

_SLOWEST = 0.002
DEGREES = 12.0  # of the Student distribution of inliers, where no fit has measured it
FEWEST_FOR_INTERVALS = 5  # rows


class Innovations(Component):
    """For each target, an inlier's scale is `calibration`·√(σ(x)² + variance of ŷ)."""

    knots: Any  # with `heights`, how a fit found σ to vary, as in `Noise`
    heights: Any
    mixture: Mixture  # its width is in the units of y
    calibration: Any
    mean_square: Any  # of the inliers' errors, lately
    outliers: Any  # how many rows were flagged
    rows_used: Any = 0.0
    rows_skipped: Any = 0.0

    @classmethod
    def of_fit(cls, noises: tuple[Noise, ...], outliers: Any) -> Self:
        def stacked(name: str, of: Any) -> Any:
            return np.array([getattr(own, name) for own in of], float)

        mixtures = [noise.mixture for noise in noises]
        mixture = Mixture(
            **{name: stacked(name, mixtures) for name in ("share", "width", "degrees")}
        )
        shape = stacked("knots", noises), stacked("heights", noises)
        squares = np.exp(2 * stacked("level", noises)) * stacked("excess", noises)
        return cls(*shape, mixture, np.ones(len(noises)), squares, np.array(outliers, float))

    @classmethod
    def unknown(cls, inputs: int, targets: int) -> Self:
        knots = np.tile([0.0, 1.0], (inputs + 1, 1))
        noise = Noise(0.0, knots, 0 * knots, Mixture(width=3.0, degrees=DEGREES))
        return cls.of_fit((noise,) * targets, np.zeros(targets))

    def counting(self, summary: Summary) -> Self:
        """On from the rows that `summary` reports."""
        return self.replace(
            rows_used=1.0 * summary.rows_used, rows_skipped=1.0 * summary.rows_skipped
        )

    def noises(self, adaptation: Adaptation) -> tuple[Noise, ...]:
        """In the form that a fit gives."""
        knots = np.array(self.knots)
        knots[:, -1] += adaptation.shifted[:, None]
        mixtures = zip(
            *map(np.ravel, (self.mixture.share, self.mixture.width, self.mixture.degrees)),
            strict=True,
        )
        heights = self.heights * (adaptation.reshaped == 0)[:, None, None]
        parts = (
            np.log(adaptation.noise),
            knots,
            heights,
            (Mixture(1.0, *mixture) for mixture in mixtures),
        )
        return tuple(map(Noise, *parts, strict=True))

    def noise_ratio(self, x: Sample, predicted: PerOutput, adaptation: Adaptation) -> PerOutput:
        """σ(x)/σ. It is 1 once the function has changed, since the fit's noise may have too."""
        features = jnp.hstack(
            [jnp.tile(x, (len(predicted), 1)), (predicted - adaptation.shifted)[:, None]]
        )
        climbed = (features[..., None] - self.knots[..., :-1]) / jnp.diff(self.knots)
        rises = jnp.clip(climbed, 0, 1) * jnp.diff(self.heights)
        logarithm = rises.sum((1, 2)) + self.heights[..., 0].sum(1)
        return jnp.where(adaptation.reshaped == 0, jnp.exp(logarithm), 1)

    def outlier_probability(self, error: PerOutput, scale: PerOutput) -> PerOutput:
        mixture = self.mixture.replace(width=jnp.maximum(self.mixture.width / scale, 3))
        return mixture.outlier_probability(jnp.clip(error / scale, -1e12, 1e12))

    def after(
        self,
        error: PerOutput,
        scale: PerOutput,
        learnt: Learnt,
    ) -> tuple[Self, PerOutput]:
        """A step of expectation–maximisation. Also gives the probability of an outlier."""
        outlier, mixture = self.outlier_probability(error, scale), self.mixture
        weights, adaptation = learnt.weights, learnt.tracking.adaptation
        step_size = learnt.informs * jnp.minimum(
            weights * jnp.maximum(1 / (adaptation.since + 10), _SLOWEST), 0.25
        )
        inlier_step = step_size * (1 - outlier)
        # A quantile decides the calibration, so that intervals hold whatever the true tails are.
        nine_tenths = 1.645 + 1.524 / mixture.degrees + 1.7 / mixture.degrees**2
        beyond = jnp.abs(error) > nine_tenths * scale
        wide = 3 * error**2 / (2 + (error / mixture.width) ** 2)
        square = mixture.width**2 + jnp.minimum(step_size * outlier / mixture.share, 0.3) * (
            wide - mixture.width**2
        )
        least = jnp.where(weights > 0, LEAST_WIDTH * self.calibration * adaptation.noise, 0)
        share = jnp.clip(mixture.share + step_size * (outlier - mixture.share), 1e-3, 0.45)
        used = (weights > 0).any()
        after = self.replace(
            mixture=mixture.replace(
                share=jnp.where(weights > 0, share, mixture.share),
                width=jnp.where(weights > 0, jnp.maximum(jnp.sqrt(square), least), mixture.width),
            ),
            calibration=self.calibration * jnp.exp(5 * inlier_step * (beyond - 0.1)),
            mean_square=self.mean_square + 2 * inlier_step * (error**2 - self.mean_square),
            outliers=self.outliers + ((weights > 0) & (outlier > 0.5)),
            rows_used=self.rows_used + used,
            rows_skipped=self.rows_skipped + ~used,
        )
        return after.replace(calibration=jnp.clip(after.calibration, 0.01, 100)), outlier
