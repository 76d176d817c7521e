"""The accuracy of one recursive pass with default settings, through `run` and through `fit`."""

import jax
import numpy as np

import jwnn
from experiments import report
from jwnn.datasets import noisy_ripple, ripple


def errors(beta: float, units: int, seed: int) -> list[float]:
    X, y = noisy_ripple(beta=beta, seed=seed)
    model = jwnn.models.Elliptical(units=units)
    params = jax.jit(model.init)(jax.random.key(seed), X)
    params = jwnn.run(model, jwnn.trainers.Recursive(), params, X, y).params
    fitted = jwnn.fit(X, y, trainer="recursive", units=units, validation=0, seed=seed)
    unseen = noisy_ripple(4000, seed=999)[0]
    predictions = jax.vmap(model.apply, (None, 0))(params, unseen), fitted.predict(unseen)
    return [jwnn.metrics.rmse(ripple(unseen, beta), predicted) for predicted in predictions]


def main() -> None:
    write = report.options(__doc__).parse_args().write
    rows = []
    for beta, units in ((1.0, 15), (0.4, 45)):
        found = np.transpose([errors(beta, units, seed) for seed in range(30)])
        for name, own in zip(("`run`", "`fit`"), found, strict=True):
            rows.append([f"{beta:g}", units, name, f"{own[:5].mean():.4f}", report.spread(own)])
    text = report.table(["β", "units", "through", "seeds 0 to 4", "30 seeds"], rows)
    report.publish("results.md", "one-pass", text, write)


if __name__ == "__main__":
    main()
