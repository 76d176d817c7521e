"""The density paper's tables and figures, the default density, and the stack-loss figures."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray
from scipy import signal, stats

import jwnn
from experiments.report import DOCS, machine, options, publish, spread, table
from jwnn.plots.canvas import DATA, MODEL, OUTLIER, panels, save

PAGE = "papers/densities.md"
KERNELS = ("gaussian", "quartic", "epanechnikov")
SEEDS = 10


class Peaks:
    """A mixture of normal distributions, each given as its share, mean and deviation."""

    def __init__(self, *peaks: tuple[float, float, float]) -> None:
        self.shares, self.means, self.deviations = np.transpose(peaks)

    def pdf(self, x: NDArray) -> NDArray:
        return stats.norm.pdf(x[:, None], self.means, self.deviations) @ self.shares

    def rvs(self, size: int, random_state: np.random.Generator) -> NDArray:
        peak = random_state.choice(len(self.shares), size, p=self.shares)
        return random_state.normal(self.means[peak], self.deviations[peak])


PAPER_DISTRIBUTIONS = {
    "normal": stats.norm(),
    "uniform": stats.uniform(1, 3),
    "Simpson": stats.triang(0.5, 1, 3),
}
DISTRIBUTIONS = PAPER_DISTRIBUTIONS | {
    "two peaks": Peaks((0.6, -1.5, 0.6), (0.4, 1.5, 0.9)),
    "exponential": stats.expon(),
    "lognormal, σ = 0.7": stats.lognorm(0.7),
    "Student's t₄": stats.t(4),
    "Laplace": stats.laplace(),
    "gamma, shape 3": stats.gamma(3),
    "Weibull, shape 2": stats.weibull_min(2),
    "beta(3, 4)": stats.beta(3, 4),
    "semicircle": stats.semicircular(),
}

# The published RMSEs, in thousandths: backpropagation, k-means, for each kernel and column.
TABLE_1 = [[24, 13, 5, 3, 33, 5], [39, 15, 1, 1, 17, 5], [27, 15, 1, 1, 18, 7]]
TABLE_2 = [[19, 8, 33, 5, 12, 7, 12, 6], [39, 7, 17, 5, 11, 4, 16, 4], [14, 7, 18, 7, 98, 4, 12, 3]]
TABLE_3 = [[24, 7, 15, 7, 33, 5, 54, 6], [14, 6, 9, 5, 17, 5, 34, 4], [22, 9, 12, 6, 18, 7, 13, 6]]
STACK_LOSS = {
    "huber": [0.82937, 0.92611, -0.12785, -41.0265],
    "tukey": [0.92755, 0.65073, -0.11233, -42.2853],
    "andrews": [0.9282, 0.6492, -0.1123, -42.293],
}


def main(data: Path | None, write: bool) -> None:
    by_distribution = {
        distribution: {"distribution": distribution} for distribution in PAPER_DISTRIBUTIONS
    }
    by_units = {f"{units} units": {"units": units} for units in (5, 10, 20, 30)}
    by_rate = {f"rate {rate}": {"rate": rate} for rate in (0.05, 0.1, 0.2, 0.3)}
    publish(PAGE, "table-1", paper_table(by_distribution, TABLE_1), write)
    publish(PAGE, "table-2", paper_table(by_units, TABLE_2), write)
    publish(PAGE, "table-3", paper_table(by_rate, TABLE_3), write)
    publish(PAGE, "kde", against_kde(), write)
    publish(PAGE, "speed", speed(), write)
    if data:
        publish(PAGE, "real-data", real_data(data), write)
        publish(PAGE, "stack-loss", stack_loss(data), write)
    if write:
        draw()


@cache
def paper_samples(distribution: str, size: int, seed: int) -> NDArray:
    return PAPER_DISTRIBUTIONS[distribution].ppf(np.random.default_rng(seed).random(size))


@cache
def paper_errors(
    kernel: str, rate: float | None, distribution: str, units: int, size: int
) -> NDArray:
    """The RMSE at the bins' centres for each seed, in thousandths. No `rate` means k-means."""
    errors = []
    for seed in range(5):
        x, method = (
            paper_samples(distribution, size, seed),
            "backpropagation" if rate else "k-means",
        )
        settings = {"kernel": kernel, "units": units, "learning_rate": rate, "seed": seed}
        fitted = jwnn.density(x, method, bins=50, **settings)
        centres = np.linspace(x.min(), x.max(), 101)[1::2]
        errors.append(
            jwnn.metrics.rmse(PAPER_DISTRIBUTIONS[distribution].pdf(centres), fitted.pdf(centres))
        )
    return 1000 * np.array(errors)


def cell(published: int, kernel: str, method: str, changes: dict[str, Any]) -> str:
    """Ours and the published figure. A miss is bold, and is tried again with more samples."""
    settings = {"rate": 0.2, "distribution": "Simpson", "units": 10} | changes
    settings["rate"] = None if method == "k-means" else settings["rate"]
    tries = []
    for size in (100_000, 1_000_000):
        errors = paper_errors(kernel, size=size, **settings)
        ours, met = plus_minus(errors), round(errors.mean()) <= published
        tries.append(ours if met else f"**{ours}**")
        if met:
            break
    return f"{' → '.join(tries)} ({published})"


def plus_minus(values: NDArray) -> str:
    return f"{values.mean():.1f} ± {values.std(ddof=1):.1f}"


def paper_table(columns: dict[str, dict[str, Any]], published: Sequence[Sequence[int]]) -> str:
    rows = []
    for kernel, figures in zip(KERNELS, published, strict=True):
        for index, method in enumerate(("backpropagation", "k-means")):
            pairs = zip(figures[index::2], columns.values(), strict=True)
            cells = [cell(figure, kernel, method, changes) for figure, changes in pairs]
            rows.append([kernel, method, *cells])
    return table(["kernel", "method", *columns], rows)


def kde_on_grid(x: NDArray, grid: NDArray) -> NDArray:
    """`gaussian_kde(x)(grid)` by convolution, which is checked against it at a few points."""
    kde, step = stats.gaussian_kde(x), grid[1] - grid[0]
    counts = np.bincount(np.rint((x - grid[0]) / step).astype(int), minlength=len(grid))
    bump = stats.norm.pdf(grid - grid[len(grid) // 2], scale=kde.covariance.item() ** 0.5)
    heights = signal.fftconvolve(counts / len(x), bump, "same")
    np.testing.assert_allclose(heights[::2000], kde(grid[::2000]), atol=1e-3 * heights.max())
    return heights


def squared_errors(distribution: Any, size: int, seed: int, **settings: Any) -> list[float]:
    """The integrated squared errors of the default density and of `gaussian_kde`."""
    x = distribution.rvs(size, random_state=np.random.default_rng(seed))
    grid = np.linspace(x.min() - 2 * x.std(), x.max() + 2 * x.std(), 40_001)
    estimates = jwnn.density(x, **settings).pdf(grid), kde_on_grid(x, grid)
    return [np.trapezoid((heights - distribution.pdf(grid)) ** 2, grid) for heights in estimates]


def against_kde() -> str:
    cases = [(name, distribution, {}) for name, distribution in DISTRIBUTIONS.items()]
    cases.append(("Simpson, Gaussian units only", DISTRIBUTIONS["Simpson"], {"kernel": "gaussian"}))
    rows = []
    for name, distribution, settings in cases:
        rows.append([name])
        for size, seeds, unit in ((1000, SEEDS, 1e-4), (100_000, 3, 1e-6)):
            runs = [squared_errors(distribution, size, seed, **settings) for seed in range(seeds)]
            ours, theirs = np.transpose(runs) / unit
            rows[-1] += [
                plus_minus(ours),
                plus_minus(theirs),
                f"{(ours < theirs).sum()} of {seeds}",
            ]
    header = ["distribution", "1,000: jwnn", "KDE", "wins", "100,000: jwnn", "KDE", "wins"]
    return table(header, rows)


def seconds(call: Callable[[], Any], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def speed() -> str:
    x = DISTRIBUTIONS["two peaks"].rvs(100_000, random_state=np.random.default_rng(0))
    points = np.random.default_rng(1).uniform(-5, 5, 1000)
    ours, theirs = jwnn.density(x), stats.gaussian_kde(x)
    times = {
        "jwnn": [seconds(lambda: jwnn.density(x), 2), seconds(lambda: ours.pdf(points), 20)],
        "KDE": [seconds(lambda: stats.gaussian_kde(x), 2), seconds(lambda: theirs(points), 2)],
    }
    rows = [[name, *(f"{1000 * part:.2f}" for part in pair)] for name, pair in times.items()]
    lines = table(["", "fit to 100,000 samples, ms", "1,000 points, ms"], rows)
    ratio = times["KDE"][1] / times["jwnn"][1]
    return f"{lines}\n\nEvaluation is {ratio:,.0f} times as fast, on {machine()}."


def real_data(data: Path) -> str:
    rows = []
    for file, name in (
        ("faithful", "eruptions"),
        ("faithful", "waiting"),
        ("galaxies", "velocity"),
    ):
        x = np.genfromtxt(data / "density" / f"{file}.csv", delimiter=",", names=True)[name]
        folds = np.random.default_rng(0).permutation(len(x)) % 10
        rows.append([f"{file}, {name}", len(x)])
        for fit in (jwnn.density, stats.gaussian_kde):
            heights = [fit(x[folds != fold]).pdf(x[folds == fold]) for fold in range(10)]
            rows[-1].append(spread([np.log(part).mean() for part in heights], 4))
    return table(["data", "samples", "jwnn", "KDE"], rows)


def stack_loss(data: Path) -> str:
    measured = np.loadtxt(data / "nist" / "stackloss.csv", delimiter=",", skiprows=1)
    X, y, model, rows = measured[:, 1:], measured[:, 0], jwnn.models.Linear(), []
    for loss, published in STACK_LOSS.items():
        with jax.enable_x64():
            trainer = jwnn.trainers.LeastSquares(loss=loss)
            params = jwnn.run(model, trainer, model.init(jax.random.key(0), X), X, y).params
        pairs = zip(np.append(params["linear"], params["bias"]), published, strict=True)
        rows.append([loss, *(f"{ours:.5f} ({theirs})" for ours, theirs in pairs)])
    return table(["loss", "air flow", "water temperature", "acid", "intercept"], rows)


def draw() -> None:
    figure, axes = panels(6)
    for (name, distribution), upper, lower in zip(
        PAPER_DISTRIBUTIONS.items(), axes[:3], axes[3:], strict=True
    ):
        many, few = paper_samples(name, 100_000, 0), paper_samples(name, 1000, 0)
        grid = np.linspace(many.min() - 0.4, many.max() + 0.4, 800)
        upper.hist(many, 50, density=True, color=DATA, alpha=0.3)
        for panel in (upper, lower):
            panel.plot(grid, distribution.pdf(grid), "k", lw=1, label="true")
        for method, colour in (("backpropagation", OUTLIER), ("k-means", MODEL)):
            upper.plot(grid, jwnn.density(many, method).pdf(grid), color=colour, label=method)
        lower.plot(grid, stats.gaussian_kde(few)(grid), color=OUTLIER, label="gaussian_kde")
        lower.plot(grid, jwnn.density(few).pdf(grid), color=MODEL, label="default")
        upper.set_title(f"{name}: 10 Gaussian units, 100,000 samples", fontsize=10)
        lower.set_title(f"{name}: 1,000 samples", fontsize=10)
    axes[0].legend(loc="upper left", fontsize=8)
    axes[3].legend(loc="upper left", fontsize=8)
    figure.set_size_inches(11, 5.5)
    save(figure, DOCS / "figures" / "densities.png")


if __name__ == "__main__":
    arguments = options(__doc__).parse_args()
    main(arguments.data, arguments.write)
