"""`stream`: a model that has seen nothing yet."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import jax
import numpy as np

from jwnn._support.checks import checked_seed
from jwnn._support.errors import InputError
from jwnn.classification.calibration import Calibration
from jwnn.classification.labels import Labels
from jwnn.classification.summary import ClassifierSummary
from jwnn.data.columns import Columns, Numbers, numbered
from jwnn.data.dataset import TableSize
from jwnn.data.intake import MOST_INPUTS
from jwnn.data.summary import described
from jwnn.losses import Loss
from jwnn.models import Model, Probabilities
from jwnn.models.vector import Flat
from jwnn.online.classifier import Classifier
from jwnn.online.fitted import Fitted
from jwnn.online.plants.unidentified import UnidentifiedPlant
from jwnn.online.tables import brier, resuming, starting
from jwnn.online.tables.describing import uncertainty_of
from jwnn.online.tables.state import Learner, Origin
from jwnn.regression.summary import FitSummary
from jwnn.selection.defaults import choose_model, choose_trainer
from jwnn.trainers import Recursive, Trainer

Names = int | str | Sequence[str] | Columns


def stream(
    inputs: Names,
    targets: Names = 1,
    *,
    classes: Sequence[Any] | None = None,
    dynamic: bool = False,
    model: Model | str | None = None,
    trainer: Trainer | str | None = None,
    units: int | None = None,
    loss: Loss | str | None = None,
    seed: int = 0,
) -> Any:
    """A `Fitted` to feed with `update` or `observe`; with `classes`, a `Classifier`.

    `inputs` and `targets` are counts, or names by which a data frame's columns are found. It
    finds its own scaling from the first rows. The other arguments are those of `fit`.
    With `dynamic` it is a plant, or with `inputs=0` a series; only `units` and `seed` apply.

    >>> x = np.random.default_rng(0).uniform(0, 9, 500)
    >>> learner = stream(inputs=1).update(x, 100 + np.sin(x))
    >>> learner.predict([np.pi / 2]).round(1).tolist()
    [101.0]
    """
    if dynamic:
        drives = None if isinstance(inputs, int) and not inputs else _columns(inputs, "inputs", "u")
        unused = {"classes": classes, "model": model, "trainer": trainer, "loss": loss}
        return UnidentifiedPlant.blank(
            drives, _columns(targets, "targets", "y"), units, seed, unused
        )
    inputs, targets = _columns(inputs, "inputs", "x"), _columns(targets, "targets", "y")
    known = None if classes is None else Labels.given(classes, targets.labels[0])
    width = known.outputs if known else len(targets.used)
    if model is None and units is None:
        chosen = starting.default_model(len(inputs.features))
    else:
        chosen = choose_model(model, units, TableSize(0, len(inputs.features), width))
    plain = brier.TRAINER if known else Recursive()
    rule = choose_trainer(plain if trainer in (None, "recursive") else trainer, loss, chosen)
    if not isinstance(rule, Recursive):
        raise InputError(f"A stream learns with the recursive trainer, not with {rule.name}.")
    origin = Origin(
        Probabilities(chosen) if known else chosen,
        resuming.recursive(rule),
        checked_seed(seed),
        (width,) if width > 1 else (),
        may_widen=model is None and units is None,
        first_values=np.zeros((0, len(inputs.features) + width)),
    )
    with jax.enable_x64():
        learner = starting.untrained(origin)
    empty = {
        "inputs": tuple(inputs.labels),
        "target": tuple(targets.labels),
        "rows_used": 0,
        "rows_skipped": 0,
        "notes": (),
        "model": described(chosen),
        "parameters": Flat(learner.model, learner.params).size,
        "validation": "nothing yet",
    }
    if known:
        return _classifier(learner, inputs, known, empty)
    return _regression(learner, inputs, targets, origin.output_shape, empty)


def _regression(
    learner: Learner, inputs: Columns, targets: Columns, output_shape: tuple, empty: dict
) -> Fitted:
    width = len(targets.used)
    summary = FitSummary(
        **empty,
        held_out_error=None,
        linear_error=None,
        noise=(np.nan,) * width,
        outliers=(0,) * width,
        importance=((0.0,) * len(inputs.used),) * width,
    )
    return Fitted(
        **learner._asdict(),
        inputs=inputs,
        targets=targets,
        summary=summary,
        uncertainty=uncertainty_of(learner),
        curve=np.zeros(0),
        output_shape=output_shape,
    )


def _classifier(learner: Learner, inputs: Columns, known: Labels, empty: dict) -> Classifier:
    count = len(known.values)
    summary = ClassifierSummary(**empty, classes=known.values, counts=(0,) * count, held_out=())
    calibration = Calibration(np.full(count, 1 / count))
    return Classifier(
        inputs, summary, calibration=calibration, labels=known, **brier.fields(learner)
    )


def _columns(given: Names, what: str, letter: str) -> Columns:
    if isinstance(given, Columns):
        return given
    if isinstance(given, Integral) and 1 <= int(given) <= MOST_INPUTS:
        names = numbered(int(given), letter)
    elif isinstance(given, str) or np.ndim(given) == 1:
        names = [given] if isinstance(given, str) else list(map(str, given))  # type: ignore[arg-type]
    else:
        names = []
    if not 1 <= len(set(names)) == len(names) <= MOST_INPUTS:
        raise InputError(
            f"{what} must be a count from 1 to {MOST_INPUTS}, or as many different names, "
            f"but it is {given!r}."
        )
    return Columns(tuple(map(Numbers, names)), tuple(names), not isinstance(given, Integral))
