import jax
import numpy as np
import pandas as pd
import pytest

import jwnn
from jwnn.datasets import noisy_ripple
from jwnn.losses import Loss, Squared
from jwnn.models import Elliptical
from jwnn.scales import Fixed
from jwnn.sweeps.criteria import information_criterion, robust_aic
from jwnn.sweeps.sizing import CRITERIA
from jwnn.trainers import Recursive

X, Y = noisy_ripple(600)
HELD_OUT = noisy_ripple(300, seed=1)
MODEL = Elliptical(units=5)


def test_each_run_equals_that_run_alone():
    over = {"loss": ["welsch", "huber"], "c": [1, 2], "prior_variance": [0.3], "seed": range(2)}
    table = jwnn.sweep(X, Y, MODEL, over=over, validation=HELD_OUT)
    assert len(table) == 8
    for row in table:
        trainer = Recursive(loss=Loss.named(row["loss"], c=row["c"]), prior_variance=0.3)
        alone = jwnn.fit(X, Y, MODEL, trainer, validation=HELD_OUT, seed=row["seed"])
        score = alone.score(*HELD_OUT)
        assert [row["error"], row["rmse"]] == pytest.approx(score["robust_rmse"] + score["rmse"])
    assert table.best.score(*HELD_OUT)["robust_rmse"] == pytest.approx([table[0]["error"]])
    assert list(pd.DataFrame(table)["error"]) == sorted(row["error"] for row in table)


LINE = jwnn.models.Function(lambda p, x: p[0] * x[0] + p[1], np.array([1.0, 0.0]))


@pytest.mark.long
@pytest.mark.parametrize("batching", ["loop", "vmap"])
@pytest.mark.parametrize(
    ("model", "trainer", "targets"),
    [
        ("multiresolution", "least-squares", 1),
        ("neuron", "normalised", 2),
        ("radial", "k-means", 1),
        ("linear", "batch", 2),
        ("linear", jwnn.trainers.Optax(epochs=2), 1),
        (MODEL, Recursive(growth=jwnn.trainers.Growth()), 1),
        (LINE + MODEL, "recursive", 1),
    ],
)
def test_any_kind_of_run_equals_that_run_alone(model, trainer, targets, batching):
    def both(X, y):
        return X, np.column_stack([y, y + X[:, 0]]) if targets == 2 else y

    options = {"model": model, "trainer": trainer, "validation": both(*HELD_OUT)}
    for row in jwnn.sweep(*both(X, Y), over={"seed": [0, 1]}, batching=batching, **options):
        alone = jwnn.fit(*both(X, Y), seed=row["seed"], **options)
        unit = alone.scaling.y_spread if targets == 2 else 1
        expected = np.mean(np.divide(alone.score(*both(*HELD_OUT))["robust_rmse"], unit))
        assert row["error"] == pytest.approx(expected, rel=1e-5)


def test_losses_numbers_and_seeds_share_one_program(compiled):
    losses = ["huber", "log-cosh", "fair", "arctan", "andrews", "geman-mcclure", "welsch"]
    over = {"loss": losses, "c": np.linspace(0.5, 4, 9), "model.width": [1, 2], "seed": range(2)}
    table = jwnn.sweep(X, Y, Elliptical(units=6), over=over, validation=0.2)
    assert len({row["error"] for row in table}) == 7 * 9 * 4
    assert sum("_run" in name for name in compiled) == 1


def test_a_run_that_turns_nan_is_marked_and_last_and_changes_no_other():
    trainer = Recursive(loss=jwnn.losses.Welsch(2), scale=Fixed(1), form="curvature")
    table = jwnn.sweep(X, Y, MODEL, trainer, over={"prior_variance": [1e4, 0.01]})
    assert [row["status"] for row in table] == ["ok", "diverged"]
    assert table[0] == jwnn.sweep(X, Y, MODEL, trainer, over={"prior_variance": [0.01]})[0]
    assert "diverged" in str(table)


def test_units_sizes_swept_models_too():
    table = jwnn.sweep(X, Y, units=3, over={"model": ["elliptical", "ridge"]})
    assert [table.refit(row).model.units for row in table] == [3, 3]


def test_outliers_among_the_held_out_rows_do_not_decide_the_ranking(wave):
    y = wave.y + 50 * (np.arange(300) % 8 == 0)
    assert jwnn.sweep(wave.X, y, over={"loss": ["squared", "tukey"]})[0]["loss"] == "tukey"


@pytest.mark.parametrize(
    ("over", "message"),
    [
        ({"loss": ["welsch", "hubert"]}, "Unknown loss 'hubert'"),
        ({"prior": [1]}, "Unknown setting 'prior'"),
        ({"c": []}, "no values"),
        ({"c": [1, -1]}, "c must be a positive"),
        ({"c": range(1, 2000), "seed": range(2000)}, "limit"),
    ],
)
def test_bad_axes_are_named(over, message):
    with pytest.raises(jwnn.InputError, match=message):
        jwnn.sweep(X, Y, over=over)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.long
def test_every_criterion_prefers_a_size_between_too_few_and_too_many(criterion):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 1500)
    y = np.sin(9 * x) + np.where(rng.random(1500) < 0.1, 3, 0.2) * rng.standard_normal(1500)
    table = jwnn.choose_size(x, y, units=[1, 8, 50], criterion=criterion)
    assert table[-1]["units"] == 1
    if criterion != "cross-validation":  # which does not charge for size
        assert table.best.model.units == 8


def test_criteria_follow_their_formulas():
    prices = {"aic": 2, "kic": 3, "bic": np.log(100), "hannan-quinn": 2 * np.log(np.log(100))}
    deviance = 100 * np.log(2 * np.pi * 4) + 100
    for name, price in prices.items():
        value = information_criterion(name, np.array([2.0]), 100, 7)
        assert value == pytest.approx(deviance + 7 * price)
    signs = np.resize([1.0, -1.0], (100, 1))
    with jax.enable_x64():
        assert robust_aic(Squared(), signs, np.ones(100), 7) == pytest.approx(100 + 2 * 7)
