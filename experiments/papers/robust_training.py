"""Rudenko and Bezsonov's tables 2 to 4 and their figures, each table from sweeps."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr

import jwnn
from experiments import report
from jwnn.datasets import noisy_ripple, ripple
from jwnn.losses import Loss
from jwnn.models import Elliptical
from jwnn.plots.canvas import DATA, panels, save
from jwnn.scales import Fixed
from jwnn.trainers import Growth, PublishedGrowth, Recursive

PAGE = "papers/robust_training.md"
SEEDS = range(10)
PUBLISHED = Recursive(loss=jwnn.losses.Welsch(2.0), scale=Fixed(1.0), prior_variance=1.0)
NAMES = ["squared", "absolute", "log-cosh", "arctan", "geman-mcclure", "welsch", "andrews"]
LOSSES = [Loss.named(name, c=2.0 if name == "welsch" else 1.0) for name in NAMES]
VALUES_OF_C = [0.1, 0.5, 1, 1.25, 1.5, 1.75, 2, 2.5, 10]
TABLE_2 = {
    (1.0, 15): [3.2952, 3.2493, 2.7138, 2.2879, 2.7280, 2.0316, 2.5558],
    (0.4, 45): [5.3842, 5.0533, 5.6946, 5.3962, 5.8101, 5.5143, 5.9284],
}
TABLE_3 = {
    0.0: [17.98, 5.55, 3.45, 2.68, 2.42, 2.64, 3.05, 3.18, 3.42],
    0.1: [25.71, 24.57, 13.56, 9.59, 7.03, 4.74, 3.88, 5.11, 7.37],
}
TABLE_4 = {
    0: [3.4618, 3.2494, 3.0111, 2.7639, 2.6926, 2.6941],
    1: [3.2067, 3.0594, 2.4446, 2.6136, 2.3373, 2.6807],
}


def errors(
    setting: str,
    values: Sequence,
    model: Elliptical,
    trainer: Recursive = PUBLISHED,
    beta: float = 1.0,
    outliers: float = 0.1,
) -> NDArray:
    """RMSE against the noiseless function, (values, seeds). Each seed has its own data."""
    unseen = noisy_ripple(4000, seed=999)[0]

    def swept(seed: int) -> list[float]:
        X, y = noisy_ripple(beta=beta, outliers=outliers, seed=seed)
        truth = unseen, ripple(unseen, beta)
        table = jwnn.sweep(
            X, y, model, trainer, over={setting: values}, validation=truth, seed=seed
        )
        return [next(row["rmse"] for row in table if row[setting] == value) for value in values]

    return np.transpose([swept(seed) for seed in SEEDS])


def beside(
    label: str, values: Sequence, columns: Mapping[str, tuple[Sequence[float], NDArray]]
) -> str:
    """Published and measured columns side by side, with the best of each in bold."""

    def marked(cells: list[str], scores: Sequence[float] | NDArray) -> list[str]:
        return [f"**{c}**" if i == np.argmin(scores) else c for i, c in enumerate(cells)]

    header, cells = [label], [[*values, "rank correlation"]]
    for name, (published, ours) in columns.items():
        agreement = spearmanr(published, ours.mean(1)).statistic
        header += [f"{name}: paper", "RMSE here"]
        cells.append([*marked([f"{value:.2f}" for value in published], published), ""])
        cells.append([*marked(list(map(report.spread, ours)), ours.mean(1)), f"{agreement:.2f}"])
    return report.table(header, zip(*cells, strict=True))


def variants() -> str:
    """The paper's other choices, with Welsch's loss, on β = 1 with up to 15 units."""
    trainers = {
        "weight form, (20)–(21), P(0) = I": PUBLISHED,
        "the same, P(0) = 1000 I": PUBLISHED.replace(prior_variance=1000),
        "curvature form, (18)–(19), P(0) = I": PUBLISHED.replace(form="curvature"),
        "the same, P(0) = 0.03 I": PUBLISHED.replace(form="curvature", prior_variance=0.03),
        "published growth, (7)–(8)": PUBLISHED.replace(growth=PublishedGrowth()),
        "outlier-proof growth, learnt scale": Recursive(growth=Growth()),
        "jwnn's default: no growth, learnt scale": Recursive(),
    }
    found = errors("trainer", list(trainers.values()), Elliptical(units=15))
    finite = [runs[np.isfinite(runs)] for runs in found]
    return report.table(
        ["Trainer", "RMSE", "Diverged"],
        [
            [
                name,
                report.spread(runs) if len(runs) > 1 else "–",
                f"{len(SEEDS) - len(runs)} of {len(SEEDS)}",
            ]
            for name, runs in zip(trainers, finite, strict=True)
        ],
    )


def draw(by_c: Mapping[float, NDArray]) -> None:
    figure, axes = panels(6)
    line = np.linspace(-1, 1, 150)
    grid = np.stack(np.meshgrid(line, line), -1)
    for panel, beta in zip(axes[:2], (1.0, 0.4), strict=True):
        panel.contourf(line, line, ripple(grid, beta), 15, cmap="RdBu_r")
        panel.set(title=f"Function (22), β = {beta:g}", xlabel="x1", ylabel="x2")
    X, y = noisy_ripple()
    axes[2].hist(y - ripple(X), 60, range=(-8, 8), color=DATA, log=True)
    axes[2].set(title="The contaminated noise", xlabel="noise", ylabel="samples")
    e = np.linspace(-6, 6, 400)
    for loss in LOSSES[1:]:
        axes[3].plot(e, loss.influence(e), label=loss.name)
    axes[3].set(title="Influence ρ′(e)", xlabel="e")
    axes[3].legend(fontsize=7)
    axes[4].plot(e / 2, (1 - e**2 / 4) * np.exp(-(e**2) / 4))
    axes[4].set(title="One unit, (3), through its centre", xlabel="L(x − t)")
    for share, found in by_c.items():
        axes[5].errorbar(VALUES_OF_C, found.mean(1), found.std(1), label=f"{share:.0%} outliers")
    axes[5].set(title="Table 3", xlabel="Welsch's c", ylabel="RMSE", xscale="log", yscale="log")
    axes[5].legend(fontsize=8)
    figure.set_size_inches(11, 6)
    save(figure, report.DOCS / "figures" / "robust_training.png")


def main(data: Path | None, write: bool) -> None:
    columns = {
        f"β = {beta:g}": (published, errors("loss", LOSSES, Elliptical(units=units), beta=beta))
        for (beta, units), published in TABLE_2.items()
    }
    report.publish(PAGE, "table-2", beside("Loss", NAMES, columns), write)
    by_c = {share: errors("c", VALUES_OF_C, Elliptical(), outliers=share) for share in TABLE_3}
    columns = {f"{share:.0%} outliers": (TABLE_3[share], by_c[share]) for share in TABLE_3}
    report.publish(PAGE, "table-3", beside("c", VALUES_OF_C, columns), write)
    columns = {
        f"order {order}": (published, errors("loss", LOSSES[:6], Elliptical(order=order)))
        for order, published in TABLE_4.items()
    }
    report.publish(PAGE, "table-4", beside("Loss", NAMES[:6], columns), write)
    report.publish(PAGE, "variants", variants(), write)
    if write:
        draw(by_c)


if __name__ == "__main__":
    arguments = report.options(__doc__).parse_args()
    main(arguments.data, arguments.write)
