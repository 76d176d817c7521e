"""A header holds the schema's names and no others, and the schema covers every built-in class."""

import dataclasses
import json
from functools import reduce
from operator import getitem

import jax
import msgspec
import numpy as np
import pytest
from archives import STORED, header_of, rewrite
from hypothesis import given
from hypothesis import strategies as st

import jwnn
from jwnn._support.component import KINDS
from jwnn.storage import bindings
from jwnn.storage.schema import Header

SCHEMA = msgspec.json.schema(Header)["$defs"]
FILES = sorted(path.name for path in STORED.glob("*.npz"))


def objects(node):
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for member in node.values() if isinstance(node, dict) else node:
            yield from objects(member)


def saved_again(name, folder):
    jwnn.save(jwnn.load(STORED / name), folder / "model.npz")
    return folder / "model.npz"


@pytest.mark.parametrize("name", FILES)
def test_a_header_holds_only_names_from_the_schema(name, tmp_path):
    path = saved_again(name, tmp_path)
    by_type = {
        own["properties"]["type"]["enum"][0]: set(own["properties"])
        for own in SCHEMA.values()
        if "type" in own["properties"]
    }
    parameters = set(SCHEMA["Parameters"]["properties"]["entries"]["propertyNames"]["enum"])
    header = header_of(path)
    assert set(header) == {"jwnn", "predictor", "learning"}
    learning = header["learning"] or {"version": 1, "state": None}
    assert set(learning) == {"version", "state"}
    nodes = list(objects([header["predictor"], learning["state"]]))
    for node in nodes:
        assert set(node) == by_type[node["type"]] if "type" in node else set(node) <= parameters
    # Those two are the only nodes whose names are free, and they are for users' own code.
    assert not {"mapping", "custom"} & {node.get("type") for node in nodes}
    with np.load(path) as archive:
        assert set(archive) == {"header", *map(str, range(len(archive) - 1))}


def test_every_public_class_has_a_node_with_all_its_settings():
    bound = {own: binding for binding in bindings.PARTS for own in binding.classes}
    listed = {own for kind in KINDS.values() for own in kind.registry.values() if own.listed}
    assert {own for own in listed if own.is_built_in()} <= set(bound)
    for own, binding in bound.items():
        fields = {field.name for field in dataclasses.fields(own)}
        assert set(binding.attributes.values()) - {"name"} == fields, own


def test_every_field_of_a_result_is_in_its_predictor_or_its_learning_and_not_in_both():
    for predictor, state in bindings.RESULTS:
        stored = [*predictor.attributes.values(), *(state.attributes.values() if state else ())]
        assert sorted(stored) == sorted(f.name for f in dataclasses.fields(predictor.classes[0]))


@pytest.mark.parametrize(
    ("kind", "trail", "to"),
    [
        ("growth", ("predictor", "targets"), 7),
        ("growth", ("predictor", "terms", "units"), "four"),
        ("growth", ("predictor", "noise", "targets", 0, "heights", "entry"), "none"),
        ("growth", ("predictor", "noise", "covariances", 0, "covariance"), np.ravel),
        ("growth", ("learning", "state", "trainer", "loss", "name"), "one-of"),
        ("stream", ("predictor", "inputs", "used", 0, "name"), "other"),
        ("stream", ("learning", "state", "progress", "regions", "remote_moments"), lambda a: a[1:]),
        ("stream", ("learning", "state", "progress", "filter", "covariance"), np.complex64),
        ("narx", ("predictor", "terms", "members", 0, "parameters"), None),
        ("narx", ("learning", "state"), {"type": "classifier-learning"}),
        ("density", ("predictor", "terms", "heights"), np.negative),
    ],
)
def test_a_damaged_part_is_refused_on_loading(tmp_path, kind, trail, to):
    def change(header, arrays):
        node = reduce(getitem, trail[:-1], header)
        if callable(to):
            entry = node[trail[-1]]["entry"]
            arrays[entry] = to(arrays[entry])
        else:
            node[trail[-1]] = to

    rewrite(path := saved_again(f"format-1-{kind}.npz", tmp_path), change)
    with pytest.raises(jwnn.InputError, match="damaged"):
        jwnn.load(path)


NUMBERS = st.floats(allow_nan=False) | st.integers(-9, 9) | st.floats(-9, 9).map(np.float64)
TREES = st.recursive(
    NUMBERS,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["type", "bias", "τ", ""]), inner, min_size=1)
    ),
    max_leaves=6,
)


@given(start=TREES)
def test_any_tree_of_a_users_numbers_comes_back_as_it_was(start, tmp_path_factory):
    stored, path = jwnn.load(STORED / "format-1-radial.npz"), tmp_path_factory.mktemp("m") / "m.npz"
    model = stored.model + jwnn.models.Function(_nothing, start)
    jwnn.save(stored.replace(model=model, params=(stored.params, np.zeros(1))), path)
    found = jwnn.load(path, model=model).model.parts[1].start
    assert jax.tree.structure(found) == jax.tree.structure(start)
    assert jax.tree.leaves(found) == jax.tree.leaves(start)


def _nothing(params, x):
    return 0 * x[0]


def test_a_users_class_that_is_called_like_ours_stays_apart_from_it(tmp_path, monkeypatch):
    monkeypatch.setattr(jwnn.wavelets.Wavelet, "registry", dict(jwnn.wavelets.Wavelet.registry))

    class Gaussian(jwnn.wavelets.Wavelet):
        slope: float = 1.0

        def __call__(self, x):
            return self.slope * x

    ours, path = jwnn.load(STORED / "format-2-radial.npz"), tmp_path / "model.npz"
    assert ours.model.kernel == jwnn.wavelets.Gaussian()
    jwnn.save(ours.replace(model=ours.model.replace(kernel=Gaussian(2.0))), path)
    assert jwnn.load(path).model.kernel == Gaussian(2.0)
    assert '"custom"' in json.dumps(header_of(path))
