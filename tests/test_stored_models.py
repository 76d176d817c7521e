"""Files written by earlier releases keep opening, and predict what they did then."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jwnn

FOLDER = Path(__file__).parent / "models"
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPECTED["outputs"])
def test_stored_model_opens_whole(name):
    stored = jwnn.load(FOLDER / name)
    found = stored.tabulate(pd.DataFrame(EXPECTED["inputs"]))
    assert list(found) == list(EXPECTED["outputs"][name])
    for column, expected in EXPECTED["outputs"][name].items():
        if isinstance(expected[0], str):
            assert found[column].tolist() == expected
        else:
            np.testing.assert_allclose(found[column], expected, rtol=1e-6, atol=1e-9)
    assert stored.summary.rows_used == 80
