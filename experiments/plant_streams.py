"""Plants that go on learning: from more rows of the same system, and after it has changed."""

import numpy as np

import jwnn
from experiments import plants, report
from jwnn.metrics import rmse

SMALL = {"order": 2, "delay": 0, "units": 4, "polynomial": False}
NAMES = ("wiener", "disturbed", "duffing", "friction", "tanks")
SEEDS = range(11, 14)


def free_run(plant: jwnn.Plant, record: plants.Record) -> tuple[float, float]:
    u, y, truth = record
    predicted, lower, upper = (part[100:] for part in plant.simulate(u, y[:50], level=0.95))
    return float(rmse(truth[100:], predicted)), np.mean((lower < y[100:]) & (y[100:] < upper))


def figures(name: str) -> list[str]:
    def record(seed: int, count: int) -> plants.Record:
        return plants.PLANTS[name](np.random.default_rng(seed), count)

    def new_sensor(own: plants.Record) -> plants.Record:
        return own[0], 1.5 * own[1] + 1, 1.5 * own[2] + 1

    first, test, found = jwnn.identify(*record(10, 600)[:2], **SMALL), record(99, 2000), []
    for seed in SEEDS:
        u, y, _ = whole = record(seed, 2500)
        rng = np.random.default_rng(seed)
        later = first.update(u[:2000], plants.spiked(rng, y[:2000]))
        changed = later.update(u[2000:], plants.spiked(rng, new_sensor(whole)[1][2000:]))
        errors = [free_run(plant, new_sensor(test))[0] for plant in (later, changed)]
        found.append([*free_run(later, test), *errors])
    error, covered, before, after = np.mean(found, axis=0)
    numbers = (f"{value:.2g}" for value in (before, after))
    return [name, f"{free_run(first, test)[0]:.2g}", f"{error:.2g}", f"{covered:.0%}", *numbers]


if __name__ == "__main__":
    write = report.options(__doc__).parse_args().write
    header = "plant", "identified", "2,000 rows on", "in the band", "new sensor", "500 rows on"
    report.publish("streams.md", "plants", report.table(header, map(figures, NAMES)), write)
