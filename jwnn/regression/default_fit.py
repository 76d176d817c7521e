"""The fit that needs no settings: an ensemble for each target, merged into one model."""

from dataclasses import replace

import numpy as np

from jwnn._support.parallel import Progress, in_parallel, stage
from jwnn.data.dataset import Data
from jwnn.regression.one_target import TargetFit, fit_target
from jwnn.regression.reporting import Findings
from jwnn.scales import Learnt
from jwnn.selection.contest import SEARCH_ROWS
from jwnn.selection.ensemble import assembled
from jwnn.selection.runs import Trained
from jwnn.selection.view import View
from jwnn.trainers import LevenbergMarquardt

# Networks train in short rounds of one compiled program, so that any length costs no compiling.
# From a large σ a network is smooth before it is detailed.
TRAINER = LevenbergMarquardt(epochs=10, scale=Learnt(3.0))


def fit_default(
    data: Data, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> tuple[Trained, Findings]:
    """Each target has its own search, since one may be simple and the next not."""
    view, targets = View.of(data), data.by_target()

    def one(index: int) -> TargetFit:
        part = stage(progress, index / len(targets), (index + 1) / len(targets))
        own = replace(targets[index], output_shape=(1,))
        # Members take consecutive seeds, which fits with different seeds must not share.
        return fit_target(own, view, own.scaling.convert(trainer), 1000 * seed, part)

    found = in_parallel(one, range(len(targets)), threads=1)
    selectors = np.eye(len(found)).reshape(-1, *data.output_shape, 1)
    terms = [
        term.mixed(own) for own, one in zip(selectors, found, strict=True) for term in one.terms
    ]
    limits = np.transpose([one.limits for one in found]).reshape(2, *data.output_shape)
    evidence = np.max([one.evidence for one in found], axis=0)
    model, params = assembled(terms, data, view, evidence, limits)
    held_out = np.hstack([one.held_out for one in found])
    linear = np.hstack([one.linear for one in found])
    findings = Findings(data.sample(SEARCH_ROWS), held_out, linear, [])
    return Trained(model, params, None, False, found[-1].curve), findings
