"""A radial network with positive weights, fitted to counts in bins by maximum likelihood."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.densities.bins import Bins, widening_steps
from jwnn.densities.polygons import Polygon
from jwnn.densities.skews import Skew
from jwnn.wavelets.kernels import Kernel

_STRAYS = 0.1  # samples expected in a flat background, so that a lone outlier buys no unit
_NARROWNESS_PENALTY = 2.0  # in nats, for each factor of e in a unit's width
_MOST_STEPS = 60
_KNOTS_PER_UNIT = 1001
_LONGEST_FADE = 12


class KernelMixture(NamedTuple):
    """Expects Σ exp(aₖ) K((u − cₖ)/σₖ)/σₖ samples per unit of u, and none beyond a cut end.

    u is x itself, or x with its longer tail drawn in by `skew`.
    """

    kernel: Kernel
    units: NDArray  # a row of a, c and ln σ for each unit
    cut: tuple[bool, bool] = (False, False)  # whether it ends at the first edge, and at the last
    skew: Skew = Skew(0.0)

    @property
    def log_widths(self) -> NDArray:
        return self.units.T[-1]

    def unit_counts(self, edges: NDArray) -> NDArray:
        """The samples that each unit expects between the edges, (units, bins)."""
        log_weights, centres, log_widths = self.units.T[:, :, None]
        below = self.kernel.integral((self.skew(edges) - centres) * np.exp(-log_widths))
        return np.exp(log_weights) * (below[:, 1:] - below[:, :-1])

    def jacobian(self, edges: NDArray) -> NDArray:
        """How the counts change with each a, c/σ and ln σ, (3·units, bins)."""
        log_weights, centres, log_widths = self.units.T[:, :, None]
        z = (self.skew(edges) - centres) * np.exp(-log_widths)
        heights = self.kernel(z)
        below = np.stack([self.kernel.integral(z), -heights, -z * heights], axis=1)
        return (np.exp(log_weights)[:, None] * np.diff(below)).reshape(self.units.size, -1)

    def height(self, x: NDArray) -> NDArray:
        """The height at `x`, with no regard to cuts."""
        u = self.skew(x)
        return self.skew.slope(x) * sum(
            np.exp(log_weight - log_width) * self.kernel((u - centre) * np.exp(-log_width))
            for log_weight, centre, log_width in self.units
        )


def background(bins: Bins) -> NDArray:
    """The strays expected in each bin: even in asinh x, and so thin far from the data's bulk."""
    steps = np.diff(np.arcsinh(bins.edges))
    return _STRAYS * steps / steps.sum() + 1e-30


def fit_mixture(mixture: KernelMixture, bins: Bins) -> tuple[KernelMixture, float]:
    """Damped Fisher scoring from `mixture`. Also gives its cost: −ln(posterior), in nats."""
    # An empty bin lies beyond each end. It has no width where the mixture is cut.
    ends = np.where(mixture.cut, bins.edges[[0, -1]], [-1e100, 1e100])
    edges = np.concatenate([ends[:1], bins.edges, ends[1:]])
    counts, strays = np.pad(bins.counts, 1), np.pad(background(bins), 1, constant_values=1e-9)
    is_width = np.tile([False, False, True], len(mixture.units))
    narrowest = np.log(max(bins.rounding / 2 / mixture.kernel.breadth, 1e-9))

    def judge(mixture: KernelMixture) -> tuple[NDArray, float]:
        expected = np.maximum(mixture.unit_counts(edges).sum(0), 0) + strays
        prior = _narrowness(mixture)[0].sum()
        return expected, expected.sum() - counts @ np.log(expected) + prior

    def moved(mixture: KernelMixture, step: NDArray) -> KernelMixture:
        step = step.reshape(-1, 3) / max(1, abs(step).max())
        step *= np.exp(np.outer(mixture.log_widths, [0, 1, 0]))  # centres step in units of σ
        return mixture._replace(
            units=np.maximum(mixture.units + step, [-np.inf, -np.inf, narrowest])
        )

    mixture = moved(mixture, 0.0 * is_width)
    (expected, cost), damping = judge(mixture), 1.0
    for _ in range(_MOST_STEPS):
        jacobian = mixture.jacobian(edges)
        curvature = jacobian * (np.maximum(counts, expected) / expected**2) @ jacobian.T
        score = jacobian @ (counts / expected - 1) - is_width * np.repeat(
            _narrowness(mixture)[1], 3
        )
        # A width that is held at its least takes no part in the step.
        held = is_width & (mixture.units.ravel() <= narrowest) & (score < 0)
        curvature += np.diag(is_width + 1e-10 * np.diag(curvature) + 1e20 * held)
        while damping < 1e9:
            trial = moved(mixture, np.linalg.solve(curvature + damping * np.eye(len(score)), score))
            trial_expected, trial_cost = judge(trial)
            if trial_cost < cost:
                break
            damping *= 8
        else:
            break
        gain, mixture, expected, cost = cost - trial_cost, trial, trial_expected, trial_cost
        damping = max(damping / 4, 1e-3)
        if gain < 0.005:
            break
    return mixture, cost


def _narrowness(mixture: KernelMixture) -> tuple[NDArray, NDArray]:
    """Each unit's −ln(prior), and its slope in ln σ.

    A narrow unit has more places in which to find a chance cluster, so it needs more evidence.
    """
    log_widths = mixture.log_widths + np.log(mixture.kernel.breadth)
    cost = _NARROWNESS_PENALTY * np.logaddexp(0, -2 * log_widths) / 2
    return cost, _NARROWNESS_PENALTY * (np.tanh(log_widths) - 1) / 2


def blend(mixtures: Sequence[KernelMixture], bins: Bins) -> Polygon:
    """The mean of `mixtures` and the background, through knots that resolve each unit.

    Nobody knows just where a distribution ends, so a cut fades out over the bins' `end_errors`.
    """
    ends = bins.edges[[0, -1]]
    low, high = ends + [1, -1] * bins.end_errors
    fade = np.linspace(0, _LONGEST_FADE, _KNOTS_PER_UNIT)
    pieces = [low - bins.end_errors[0] * fade, high + bins.end_errors[1] * fade]
    pieces.append(widening_steps(ends[0], ends[1], _KNOTS_PER_UNIT))
    for mixture in mixtures:
        z = np.linspace(-1, 1, _KNOTS_PER_UNIT) * mixture.kernel.reach
        _, centres, log_widths = mixture.units.T[:, :, None]
        pieces.append(mixture.skew.inverse(centres + np.exp(log_widths) * z).ravel())
    knots = np.unique(np.concatenate(pieces))

    def cut_off(function: Callable[[NDArray], NDArray], cut: tuple[bool, bool]) -> NDArray:
        inside = np.clip(knots, *np.where(cut, [low, high], [-np.inf, np.inf]))
        beyond = abs(knots - inside) / np.where(knots < inside, *bins.end_errors)
        return function(inside) * np.maximum(np.exp(-beyond) - np.exp(-_LONGEST_FADE + 0.1), 0)

    strays = _STRAYS / np.diff(np.arcsinh(ends))
    heights = cut_off(lambda x: strays / np.hypot(1, x), (True, True))
    for mixture in mixtures:
        heights += cut_off(mixture.height, mixture.cut) / len(mixtures)
    return Polygon.through(knots, heights)
