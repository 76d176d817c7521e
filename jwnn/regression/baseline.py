"""The robust linear model beside which the summary of a plain model shows its error."""

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import in_parallel
from jwnn.data.dataset import Data
from jwnn.models import Linear
from jwnn.regression.default_fit import TRAINER
from jwnn.selection.contest import SEARCH_ROWS
from jwnn.selection.levels.networks import ROUNDS
from jwnn.selection.training import begin, train_rounds


def linear_held_out(data: Data) -> NDArray:
    """Its predictions for `data.all_held_out()`."""
    targets = data.sample(SEARCH_ROWS).by_target()

    def predicted(slot: tuple[int, ...]) -> NDArray:
        own, fold = targets[slot[0]], slot[1]
        trainer, rows = own.scaling.convert(TRAINER), own.training(fold)
        line = train_rounds(begin(Linear(), trainer, 0, own, rows), trainer, 0, own, rows, ROUNDS)
        return line.predict(data.X[data.held_out(fold)])

    found = in_parallel(predicted, np.ndindex(len(targets), data.fold_count))
    return np.concatenate(found).reshape(len(targets), -1).T
