"""The robust linear model beside which a summary shows its error."""

import numpy as np
from numpy.typing import NDArray

from jwnn.data.dataset import Data
from jwnn.models import Linear
from jwnn.regression.members import ROUNDS, SEARCH_ROWS, TRAINER
from jwnn.regression.scoring import judge
from jwnn.selection.search import search
from jwnn.selection.trials import TableTrials, survivors


def linear_held_out(data: Data) -> NDArray:
    """Its predictions for `data.all_held_out()`."""
    columns = []
    for own in data.sample(SEARCH_ROWS).by_target():
        trials = TableTrials(own, own.scaling.convert(TRAINER), 0, judge)
        (line,) = survivors(search(trials, [Linear()], [ROUNDS]))
        by_fold = [one.predict(data.X[data.held_out(k)]) for k, one in enumerate(line.members)]
        columns.append(np.concatenate(by_fold))
    return np.hstack(columns)
