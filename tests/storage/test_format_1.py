"""The converter from format 1 refuses what is damaged, and finds users' own classes."""

import shutil

import numpy as np
import pandas as pd
import pytest
from archives import STORED, rewrite

import jwnn


def edit(*trail, to):
    def change(header, arrays):
        node = header["content"]
        for key in trail[:-1]:
            node = node["fields"][key] if isinstance(key, str) else node["tuple"][key]
        old = node["fields"][trail[-1]]
        if callable(to):
            arrays[old["array"]] = to(arrays[old["array"]])
        else:
            node["fields"][trail[-1]] = to

    return change


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("growth", edit("targets", to=7)),
        ("growth", edit("trainer", "scale", "rate", to=None)),
        ("growth", edit("uncertainty", "noises", 0, "mixture", to={"dict": {}})),
        ("growth", edit("uncertainty", "noises", 0, "heights", to=lambda a: np.vstack([a, a]))),
        ("growth", edit("uncertainty", "posteriors", 0, "covariance", to=np.ravel)),
        ("density", edit("inputs", "used", to={"tuple": []})),
        ("stream", edit("inputs", "used", 0, "label", to="other")),
        ("stream", edit("state", "tracking", "watch", "strays", to=lambda a: a.astype("S"))),
        ("updated-classifier", edit("state", "errors", "heights", to=np.transpose)),
        ("growth", edit("trainer", "scale", "floor", to=[])),
        ("stream", edit("state", "errors", "rows", to=lambda a: a * np.nan)),
        ("state-space", edit("outlook", "carry", to=np.transpose)),
        ("growth", edit("uncertainty", "noises", 0, "level", to=np.ravel)),
        ("narx", edit("committee", "groups", 0, "params", to={})),
        ("series", edit("output_range", to=np.bool_)),
        ("series", edit("summary", to=[])),
        ("narx", edit("sample", to=None)),
        ("updated-plant", edit("learning", "predictor", "recent", to=np.float16)),
        ("updated-plant", edit("learning", "rows", to=lambda a: a[1:])),
        ("young-plant", edit("youth", "inputs", to=2)),
    ],
)
def test_parts_that_do_not_fit_are_refused_on_loading_and_not_in_use(tmp_path, kind, change):
    path = shutil.copy(STORED / f"format-1-{kind}.npz", tmp_path)
    rewrite(path, change)
    with pytest.raises(jwnn.InputError, match="damaged"):
        jwnn.load(path)


def test_a_users_class_is_asked_for_and_then_used(tmp_path, monkeypatch):
    monkeypatch.setattr(jwnn.wavelets.Wavelet, "registry", dict(jwnn.wavelets.Wavelet.registry))
    path = shutil.copy(STORED / "format-1-tensor.npz", tmp_path)
    rows = pd.DataFrame({"age": [0.5, 3.0], "kind": ["a", "b"]})
    expected = jwnn.load(path).predict(rows)
    rewrite(path, edit("model", "wavelet", to={"kind": "wavelet", "name": "own", "fields": {}}))
    with pytest.raises(jwnn.InputError, match="needs the wavelet 'own'"):
        jwnn.load(path)

    class Own(jwnn.wavelets.GaussianDerivative):
        pass

    assert type(jwnn.load(path).model.wavelet) is Own
    np.testing.assert_allclose(jwnn.load(path).predict(rows), expected)
