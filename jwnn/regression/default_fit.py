"""The fit that needs no settings: an average for each target, merged into one model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jwnn._support.parallel import Progress, stage
from jwnn._support.shapes import Params
from jwnn.data.dataset import Data
from jwnn.models.base import FIXED, Model
from jwnn.models.warped import Warped, fit_warp, skewed_columns, widen
from jwnn.noise.uncertainty import Posterior
from jwnn.regression.averaging import Average, fit_average
from jwnn.regression.baseline import linear_held_out
from jwnn.regression.members import SEARCH_ROWS
from jwnn.regression.reporting import Findings
from jwnn.selection.merging import Term, merge
from jwnn.selection.runs import Trained
from jwnn.trainers import LevenbergMarquardt


def fit_default(
    data: Data, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> tuple[Trained, Findings]:
    """Each target has its own search, since one may be simple and the next not."""
    seen = data.X[data.training()[:SEARCH_ROWS]]
    columns = skewed_columns(seen)
    warp = fit_warp(seen, columns)

    def on_plain_inputs(model: Model, params: Params) -> tuple[Model, Params]:
        if not columns:
            return model, params
        return Warped(model, columns), {"inner": params, FIXED: warp}

    targets = replace(data, X=widen(data.X, columns, warp)).by_target()
    averages, posteriors = [], []
    for index, own in enumerate(targets):
        part = stage(progress, index / len(targets), (index + 1) / len(targets))
        # Members take consecutive seeds, which fits with different seeds must not share.
        averages.append(fit_average(own, own.scaling.convert(trainer), 1000 * seed, part))
        leader = max(averages[-1].members, key=lambda member: member.share).trained
        standing_in = on_plain_inputs(leader.model, leader.params)
        posteriors.append(Posterior(*standing_in, leader.state.covariance))

    model, params = on_plain_inputs(*merge(_terms(averages, data.output_shape), data.output_shape))
    held_out = np.hstack([average.held_out for average in averages])
    # Zeros in place of the warped inputs let the baseline use the linear candidate's program.
    sample = data.sample(SEARCH_ROWS)
    linear = linear_held_out(replace(sample, X=np.pad(sample.X, ((0, 0), (0, len(columns))))))
    findings = Findings(sample, held_out, linear, posteriors)
    return Trained(model, params, None, False, leader.curve), findings


def _terms(averages: list[Average], output_shape: tuple[int, ...]) -> Iterator[Term]:
    """Each target's members and levels, sent to its own output."""
    for average, row in zip(averages, np.eye(len(averages)), strict=True):
        selector = row.reshape(output_shape)
        yield from (Term(share * selector, *trained[:2]) for share, trained in average.members)
        yield from (Term(selector, *level) for level in average.levels)
