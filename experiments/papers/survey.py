"""The survey's ridge and tensor networks, signal representation, and physics with a residual."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jwnn
from experiments import nist, report
from jwnn.metrics import rmse
from jwnn.models import Elliptical, Function, Radial, Ridge, Tensor
from jwnn.models.vector import Flat
from jwnn.plots import canvas
from jwnn.trainers import LevenbergMarquardt

PAGE = "papers/survey.md"
SEEDS = range(5)
NOISELESS = LevenbergMarquardt(
    loss="squared", prior=None, convex_epochs=0, tolerance=1e-9, epochs=1000
)


def learn(model, X, y, seed, trainer=NOISELESS):
    """The function that `model` learns, and how many parameters it has."""
    with jax.enable_x64():
        params = jwnn.run(model, trainer, model.init(jax.random.key(seed), X), X, y).params

    def predict(X):
        with jax.enable_x64():
            return np.asarray(jax.vmap(model.apply, (None, 0))(params, X.reshape(len(X), -1)))

    return predict, Flat(model, params).size


def median_and_range(values):
    return f"{np.median(values):.2g} ({np.min(values):.2g} to {np.max(values):.2g})"


def sinc(x):
    return np.sinc(x + 1) + 1


MORLET = Ridge(units=20, wavelet="morlet", width=1.0)
_GRID = np.linspace(-5, 5, 101)
READINGS = {
    "text: train on the first 70 points, test on the last 31": (_GRID[:70], _GRID[70:]),
    "program: train on all 101, test between them": (_GRID, _GRID[:-1] + 0.05),
}


def sinc_example(axes):
    rows, dense = [], np.linspace(-5, 5, 400)
    axes.plot(_GRID, sinc(_GRID), ".", color=canvas.DATA)
    for (name, (x, test)), colour in zip(
        READINGS.items(), (canvas.OUTLIER, canvas.MODEL), strict=True
    ):
        fits = [learn(MORLET, x, sinc(x), seed)[0] for seed in SEEDS]
        trained, tested = ([rmse(sinc(at), fit(at)) ** 2 for fit in fits] for at in (x, test))
        reached = f"{sum(error <= 1e-8 for error in trained)} of {len(fits)}"
        rows.append([name, median_and_range(trained), reached, median_and_range(tested)])
        axes.plot(dense, fits[0](dense), color=colour, label=f"trained on {len(x)} points")
    axes.set(title="Morlet network on sinc(x + 1) + 1", xlabel="x", ylim=(0.4, 2.2))
    axes.legend()
    return report.table(["Reading", "Training MSE", "Seeds at 1e-8 or less", "Test MSE"], rows)


def kinked(X):
    x = X[:, 0]
    wave = 10 * np.exp(-0.05 * x - 0.5) * np.sin((0.03 * x + 0.7) * x)
    return np.select([x < -2, x < 0], [-2.186 * x - 12.864, 4.246 * x], wave)


def saddle(X):
    return (X[:, 0] ** 2 - X[:, 1] ** 2) * np.sin(X[:, 0] / 2)


def tensor_example(axes):
    rows, trainer = [], NOISELESS.replace(epochs=300)
    for name, function, inputs, count, units in (
        ("two lines and a damped chirp", kinked, 1, 200, 7),
        ("(x₁² − x₂²) sin(x₁/2)", saddle, 2, 400, 16),
    ):
        X, test = np.split(
            np.random.default_rng(0).uniform(-10, 10, (count + 2000, inputs)), [count]
        )
        cells, scale = [], function(X).std()
        for model in (Tensor(units=units), Radial(units=units)):
            fits = [learn(model, X, function(X) / scale, seed, trainer) for seed in SEEDS]
            cells.append([rmse(function(test) / scale, fit(test)) for fit, _ in fits])
            if inputs == 1 and isinstance(model, Tensor):
                line = np.sort(test, axis=0)
                axes.plot(X, function(X), ".", color=canvas.DATA)
                axes.plot(line, scale * fits[0][0](line), color=canvas.MODEL)
        rows.append([name, count, units, fits[0][1], *map(median_and_range, cells)])
    axes.set(title="Zhang–Benveniste network, 7 units", xlabel="x")
    return report.table(["Function", "Rows", "Units", "Parameters", "Tensor", "Radial"], rows)


def signal_example(axes):
    """Two knocks that ring down, as a few Morlet wavelets and as the strongest Fourier terms."""
    time = np.linspace(0, 1, 512, endpoint=False)

    def knock(start, frequency, decay):
        age = np.maximum(time - start, 0)
        return decay * age * np.exp(1 - decay * age) * np.sin(2 * np.pi * frequency * age)

    signal = knock(0.08, 9, 16) + 0.7 * knock(0.6, 24, 40)
    spectrum, rows = np.fft.rfft(signal), []
    for terms in (4, 8, 16):
        model = Ridge(units=terms, wavelet="morlet", width=1.0)
        sums = [
            learn(model, time, signal, seed, NOISELESS.replace(epochs=300))[0](time)
            for seed in SEEDS
        ]
        kept = abs(spectrum) >= np.sort(abs(spectrum[1:]))[-terms]
        kept[0] = True
        fourier = np.fft.irfft(spectrum * kept)
        errors = [rmse(signal, one) / signal.std() for one in sums]
        rows.append(
            [terms, median_and_range(errors), f"{rmse(signal, fourier) / signal.std():.2g}"]
        )
        if terms == 8:
            axes.plot(time, signal, color=canvas.DATA, linewidth=4, alpha=0.6, label="signal")
            axes.plot(time, fourier, color=canvas.OUTLIER, linewidth=0.8, label="8 sinusoids")
            axes.plot(time, sums[0], color=canvas.MODEL, label="8 wavelets")
    axes.set(title="Signal representation", xlabel="time")
    axes.legend()
    return report.table(["Terms", "Morlet wavelets", "Sinusoids"], rows)


def outflow(params, level):
    """Torricelli's law."""
    return params["valve"] * jnp.sqrt(level[0])


def physics_example(axes):
    """A tank that drains as 2.5·√level, but less near the level at which a vortex forms."""

    def truth(level):
        return 2.5 * np.sqrt(level) - 0.8 * np.exp(-(((level - 2) / 0.35) ** 2))

    def measure(seed):
        rng = np.random.default_rng(seed)
        level = rng.uniform(0, 4, 300)
        noise = np.where(rng.random(300) < 0.1, 2.0, 0.05) * rng.standard_normal(300)
        return level, truth(level) + noise

    law, network = Function(outflow, {"valve": 1.0}), Elliptical(units=12, width=0.5)
    inside, beyond, rows = np.linspace(0, 4, 200), np.linspace(4, 8, 200), []
    axes.plot(*measure(0), ".", color=canvas.DATA, markersize=3)
    for name, model, valve, colour in (
        ("law", law, lambda params: params["valve"], canvas.OUTLIER),
        ("network", network, None, "#e0a030"),
        ("law + network", law + network, lambda params: params[0]["valve"], canvas.MODEL),
    ):
        fits = [jwnn.fit(*measure(seed), model=model, validation=0, seed=seed) for seed in SEEDS]
        errors = ([rmse(truth(at), fit.predict(at)) for fit in fits] for at in (inside, beyond))
        found = report.spread([valve(fit.params) for fit in fits]) if valve else ""
        rows.append([name, *map(median_and_range, errors), found])
        levels = np.concatenate([inside, beyond])
        axes.plot(levels, fits[0].predict(levels), color=colour, label=name)
    axes.set(title="A law with a learnt residual", xlabel="level", ylabel="outflow", ylim=(-1, 8))
    axes.legend()
    return report.table(["Model", "RMSE, levels 0 to 4", "Levels 4 to 8", "Valve constant"], rows)


def main(data: Path | None, write: bool) -> None:
    examples = {
        "sinc": sinc_example,
        "tensor": tensor_example,
        "signal": signal_example,
        "physics": physics_example,
    }
    figure, panels = canvas.panels(len(examples), columns=2)
    for (name, example), axes in zip(examples.items(), panels, strict=True):
        report.publish(PAGE, name, example(axes), write)
    if write:
        canvas.save(figure, report.DOCS / "figures" / "survey.png")
    nist.main(data, write)


if __name__ == "__main__":
    main(**vars(report.options(__doc__).parse_args()))
