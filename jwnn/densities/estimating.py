"""`density`: from samples of one variable to their probability distribution in one call."""

from typing import Any, NamedTuple

import numpy as np

from jwnn._support.checks import require_count, require_positive
from jwnn._support.errors import InputError, unknown
from jwnn._support.notes import note
from jwnn.data.screening import wild_values
from jwnn.densities.bins import adaptive_bins
from jwnn.densities.candidates import MOST_UNITS, choose_mixtures
from jwnn.densities.histograms import METHODS, MOST_BINS, Histogram, fit_histogram
from jwnn.densities.mixtures import blend
from jwnn.densities.polygons import Polygon
from jwnn.densities.result import SHOWN_SHARES, Density, DensitySummary
from jwnn.densities.samples import Sample, prepare_sample
from jwnn.densities.skews import Skew
from jwnn.models import Radial
from jwnn.wavelets import Wavelet
from jwnn.wavelets.kernels import Epanechnikov, Gaussian, Kernel, Triangular

_KERNELS = (Gaussian(), Triangular(), Epanechnikov())  # for tails, corners and bounds
_HISTOGRAM_KNOTS = 2048


class _Estimate(NamedTuple):
    polygon: Polygon
    kernel: Wavelet
    units: int
    networks: int = 1
    histogram_error: float | None = None


def density(
    samples: Any,
    method: str = "likelihood",
    *,
    kernel: Kernel | str | None = None,
    units: int | None = None,
    bins: int | None = None,
    learning_rate: float | None = None,
    target_error: float | None = None,
    seed: int = 0,
) -> Density:
    """Estimate the density of `samples`: an array, a list, a series or a frame of one column.

    "likelihood" fits radial networks with positive weights, and chooses their kernel and their
    size, up to `units`. "k-means" and "backpropagation" are the published fits of `units` (10)
    Gaussian or other kernels to a histogram of `bins` (50). They stop once its RMSE is within
    `target_error`. `learning_rate` (0.2) is backpropagation's. Only those two use `seed`.

    >>> distribution = density(np.random.default_rng(0).normal(5, 2, 10_000))
    >>> round(float(distribution.cdf(7.0)), 2)
    0.84
    """
    _check_options(method, units, bins, learning_rate, target_error)
    chosen, notes = _kernel(kernel), list[str]()
    sample = prepare_sample(samples, notes)
    if method == "likelihood":
        estimate = _by_likelihood(sample, chosen, units)
    else:
        model = Radial(units=units or 10, kernel=chosen or Gaussian())
        options = {"learning_rate": learning_rate or 0.2, "seed": seed}
        estimate = _by_histogram(sample, model, method, bins, target_error, options, notes)
    note(*notes)
    quantiles = sample.centre + sample.spread * estimate.polygon.quantile(np.array(SHOWN_SHARES))
    summary = DensitySummary(
        inputs=(),
        target=tuple(sample.column.labels),
        rows_used=sample.rows_used,
        rows_skipped=sample.rows_skipped,
        method=method,
        kernel=estimate.kernel.name,
        units=estimate.units,
        networks=estimate.networks,
        histogram_error=estimate.histogram_error,
        quantiles=tuple(quantiles.tolist()),
        notes=tuple(notes),
    )
    return Density(sample.column, summary, estimate.polygon, sample.centre, sample.spread)


def _by_likelihood(sample: Sample, kernel: Kernel | None, units: int | None) -> _Estimate:
    bins, skew = adaptive_bins(sample.ordered, sample.rounding), Skew.of(sample.ordered)
    kernels = [kernel] if kernel else _KERNELS
    mixtures = choose_mixtures(bins, kernels, skew, units or MOST_UNITS)
    best = mixtures[0]
    return _Estimate(blend(mixtures, bins), best.kernel, len(best.units), len(mixtures))


def _by_histogram(
    sample: Sample,
    model: Radial,
    method: str,
    bins: int | None,
    target_error: float | None,
    options: dict[str, Any],
    notes: list[str],
) -> _Estimate:
    wild = wild_values(sample.ordered)
    if wild.any():
        notes.append(f"{wild.sum()} sample(s) far from all the others are not in the histogram.")
    kept = sample.ordered[~wild]
    histogram = Histogram.of(kept, bins or max(50, 2 * model.units), sample.rounding)
    if histogram.heights.max() > histogram.heights.sum() / 3 and not bins:
        notes.append("A third of the samples share one bin. The default method suits them better.")
    target = (target_error or 0) * sample.spread
    fit = fit_histogram(histogram, model, method, target_error=target, **options)
    error = fit.error / sample.spread
    if target_error and error > target_error:
        notes.append(f"The target error was not reached; the fit ended at {error:.3g}.")
    knots = np.linspace(histogram.edges[0], histogram.edges[-1], _HISTOGRAM_KNOTS)
    if (heights := fit(knots)).max() <= 0:
        raise InputError("The fit is nowhere above zero. Use a smaller learning rate, or k-means.")
    return _Estimate(Polygon.through(knots, heights), model.kernel, fit.model.units, 1, error)


def _kernel(choice: Kernel | str | None) -> Kernel | None:
    if choice is None or isinstance(choice, Kernel):
        return choice
    names = [name for name in Wavelet.names() if issubclass(Wavelet.registry[name], Kernel)]
    if str(choice).lower() not in names:
        raise unknown("kernel", choice, names)
    return Kernel.named(choice)


def _check_options(method: str, units: Any, bins: Any, rate: Any, target_error: Any) -> None:
    if method not in ("likelihood", *METHODS):
        raise unknown("method", method, ["likelihood", *METHODS])
    for name, value, most in (("units", units, MOST_BINS // 10), ("bins", bins, MOST_BINS)):
        if value is not None:
            require_count(name, value, most=most)
    for name, value in (("The learning rate", rate), ("The target error", target_error)):
        if value is not None:
            require_positive(name, value)
    if rate and method != "backpropagation":
        raise InputError("A learning rate belongs to the method 'backpropagation'.")
    if (bins or target_error) and method not in METHODS:
        raise InputError("Bins and a target error belong to 'k-means' and 'backpropagation'.")
