"""The models with feedback, and the screen for spikes, below the job that uses them."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import plants
from jwnn.identification import realisation
from jwnn.identification.records import prepare_records
from jwnn.identification.segments import cut, needed
from jwnn.identification.structures import FORMS, NARX, Signals, Structure, resized, starting
from jwnn.models.vector import Flat

SIGNALS = Signals(inputs=1, outputs=1, warmup=10)


def records_of(*pairs):
    return prepare_records([(u, y, None) for u, y in pairs], None).screened()


@pytest.mark.parametrize("form", FORMS)
def test_sensitivities_are_the_derivatives_and_padding_changes_nothing(form):
    rng = np.random.default_rng(0)
    u, _, y = plants.linear(rng, 200)
    records = records_of((u, y))
    small = Structure(form, 2, 3 if form == NARX else 1, 1, 2, True, delays=(0,))
    large = small._replace(order=3, input_lags=small.input_lags + 1, channels=2, units=3)
    if form == NARX:
        system = realisation.autoregression(records, records.live, 2, 3, (0,))
    else:
        system = realisation.subspace(records, records.live, 2, (0,), 5, 1e-12)
    params = starting(small, system._replace(gain=system.gain + 0.1), rng)
    params["network"][0]["units"]["weights"] += 1e-4
    segments = cut(records, records.live, 2, 40, SIGNALS.warmup)

    def evaluated(structure, params):
        model = structure.model(SIGNALS)
        flat, x = Flat(model, params), segments.rows(model, (0,))[1]
        return flat, x, *jax.jit(flat.linearize)(flat.flatten(params), x)

    with jax.enable_x64():
        flat, x, outputs, jacobian = evaluated(small, params)
        theta, step = flat.flatten(params), 1e-7 * rng.standard_normal(flat.size)
        above, below = (jax.jit(flat.predict)(theta + s, x[None])[0] for s in (step, -step))
        padded = resized(params, small, large, SIGNALS)
        *_, padded_outputs, padded_jacobian = evaluated(large, padded)
        # The derivative of an estimated start state leaves out terms in the warm-up's errors.
        tolerance = 1e-5 if form == NARX else 0.05
        expected = (above - below) / 2
        assert np.linalg.norm(jacobian @ step - expected) < tolerance * np.linalg.norm(expected)
        np.testing.assert_allclose(padded_outputs, outputs, atol=1e-9)
        assert np.any(padded_jacobian, axis=0).sum() == np.any(jacobian, axis=0).sum()
    jax.tree.map(np.testing.assert_array_equal, resized(padded, large, small, SIGNALS), params)


@given(st.lists(st.integers(20, 150), min_size=2, max_size=5), st.integers(30, 90))
def test_segments_cover_each_sample_once_and_cross_no_gap(lengths, steps):
    rng = np.random.default_rng(0)
    records = records_of(*(rng.standard_normal((2, length)) for length in lengths))
    segments = cut(records, records.live, needed(records.live, steps, 10), steps, 10)
    assert records.live[segments.samples].all()
    assert (np.diff(segments.samples)[segments.inside[:, 1:]] == 1).all()
    counts = np.bincount(segments.samples.ravel(), segments.weights(0).ravel())
    np.testing.assert_allclose(counts, np.isfinite(records.measured[:, 0]))


@pytest.mark.parametrize("name", plants.PLANTS)
def test_the_screen_finds_every_spike_and_little_else(name):
    rng = np.random.default_rng(0)
    u, y, _ = plants.PLANTS[name](rng, 1000)
    dirty = plants.spiked(rng, y)
    records, spikes = records_of((u, dirty)), np.abs(dirty - y) > 0
    assert records.spikes[spikes].all()
    assert records.spikes[~spikes].sum() <= 10
    assert np.sqrt(np.mean((records.scaling.user_y(records.y)[:, 0] - y) ** 2)) < 0.2 * y.std()


@pytest.mark.parametrize("wild", [np.full(50, 6.0), np.random.default_rng(0).uniform(4, 8, 50)])
def test_a_burst_of_50_is_screened_out(wild):
    u, y, _ = plants.wiener(np.random.default_rng(0), 600)
    y[200:250] = wild
    spikes = records_of((u, y)).spikes.ravel()
    assert spikes[200:250].all()
    assert spikes.sum() < 55


def test_a_rare_step_that_the_input_explains_is_kept():
    rng = np.random.default_rng(0)
    u = rng.standard_normal(600) + 9 * (np.arange(600) // 30 == 7)
    assert not records_of((u, u + 0.1 * rng.standard_normal(600))).spikes.any()
