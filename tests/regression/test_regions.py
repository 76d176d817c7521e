from dataclasses import replace

import jax
import numpy as np
import pytest

from jwnn.models.predicting import predict
from jwnn.regression.default_fit import TRAINER
from jwnn.regression.inliers import Judge
from jwnn.regression.regions import without_regions
from jwnn.selection.folds import prepare
from jwnn.selection.levels.base import Problem
from jwnn.selection.merging import merge
from jwnn.selection.view import View


@pytest.mark.parametrize("height", [0, 8], ids=["outliers alone", "and a band"])
def test_rejected_rows_are_a_region_only_if_they_lie_together(wave, height):
    rng = np.random.default_rng(0)
    shifts = (rng.random(300) < 0.1) * rng.choice([-1, 1], 300) * rng.uniform(3, 15, 300)
    in_band = np.abs(wave.X[:, 1] - 0.3) < 0.08
    data = replace(prepare(wave.X, wave.y + shifts + height * in_band), output_shape=(1,))
    view, trainer = View.of(data), data.scaling.convert(TRAINER)
    with jax.enable_x64():
        regions = without_regions(
            Judge(data, trainer.loss), Problem.through(view, data, trainer), 0
        )[2]
    assert len(regions) == bool(height)
    for region in regions:
        width = len(view.sources)
        model, params = view.around(*merge([region.term(width)], width))
        places = data.scaling.standard_x(np.c_[np.zeros(4), [-0.5, 0.1, 0.3, 0.5]])
        added = predict(model, params, places)[:, 0] * data.scaling.y_spread
        np.testing.assert_allclose(added, [0, 0, height, 0], atol=0.3)
