"""Starting again: in a new region of the inputs, or when the model has lost its way.

No row is kept to learn from again, so the old model teaches the new one what it knew.
"""

import numpy as np
from numpy.typing import NDArray

from jwnn.data.screening import looks_like_a_code
from jwnn.models import Elliptical, Probabilities
from jwnn.models.places import squared_distances
from jwnn.models.predicting import predict
from jwnn.noise.uncertainty import Posterior
from jwnn.online.adaptation import Adaptation
from jwnn.online.rows import Batch
from jwnn.online.tables import resuming, starting
from jwnn.online.tables.places import WILD, YOUTH
from jwnn.online.tables.state import Learner, Origin
from jwnn.online.tables.stepping import Packed, is_lost

_LESSONS = 1024
_NARROWER = 0.7  # are local units, so that those of one region leave the other alone
_FAR = 30.0  # spreads of the inputs, beyond which the old region is given up


def moved(before: Learner) -> Learner:
    """With units that also cover where the inputs have gone. Call in float64."""
    state, scaling, origin = before.state, before.scaling, before.state.origin
    rng, is_young = np.random.default_rng(0), state.errors.rows_used < YOUTH
    old, new = state.places.drawn(rng, _LESSONS)
    both = np.vstack([old, new])
    centre = state.places.moments[1]
    if any(map(looks_like_a_code, scaling.user_x(centre)[np.abs(centre) > WILD])):
        return before.changing(
            places=state.places.replace(votes=0.0, moments=0 * state.places.moments)
        )
    if origin is None:  # a formula holds everywhere, so only its anchors move
        places = starting.placed(starting.default_model(both.shape[1]), both, (), 0)[1]
        return before.changing(places=places)
    if is_lost(before) or (np.abs(centre).max() > _FAR and not is_young):
        nothing = np.zeros((0, both.shape[1] + len(scaling.y_centre)))
        after = starting.untrained(origin.replace(first_values=nothing))
        # The old scaling serves until the next row brings its own.
        return succeeding(before, after._replace(scaling=scaling))
    pupil = resuming.with_new_top(before, both) or _spanning(before, origin, both, is_young)
    return succeeding(before, _taught(pupil, before, both))


def _spanning(before: Learner, origin: Origin, X: NDArray, is_young: bool) -> Learner:
    """An untrained learner, whose scaling and units suit all of `X`."""
    model, scaling, spread = origin.model, before.scaling, np.maximum(X.std(0), 1)
    if origin.may_widen and not is_young:
        wide = starting.default_model(X.shape[1], regions=2)
        model = Probabilities(wide) if isinstance(model, Probabilities) else wide
    elif isinstance(model, Elliptical):
        model = model.replace(width=_NARROWER * model.width)
    # First rows that were much alike leave too small a spread of y, which shows in a large σ.
    noise = np.asarray(before.state.tracking.adaptation.noise)
    rise = np.maximum(np.hypot(predict(before.model, before.params, X).std(0), 4 * noise), 1)
    rise = np.ones_like(rise) if isinstance(model, Probabilities) else rise  # labels stay 0 and 1
    scaling = scaling.replace(
        x_centre=scaling.user_x(X.mean(0)),
        x_spread=spread * scaling.x_spread,
        y_spread=rise * scaling.y_spread,
        noise_floor=scaling.noise_floor / rise,
    )
    after = starting.begun(origin.replace(model=model), scaling, (X - X.mean(0)) / spread)
    return after.changing(origin=origin)


def succeeding(before: Learner, after: Learner) -> Learner:
    """`after`, with the counts of `before`."""
    counts = ("rows_used", "rows_skipped", "outliers", "calibration")
    errors = after.state.errors.replace(
        **{name: getattr(before.state.errors, name) for name in counts}
    )
    earlier, tracking = before.state.tracking.adaptation, after.state.tracking
    adaptation = tracking.adaptation.replace(changes=earlier.changes, stuck_rows=earlier.stuck_rows)
    tracking = tracking.replace(adaptation=adaptation.replace(calm=0 * earlier.calm))
    return after.changing(errors=errors, tracking=tracking, weighing=before.state.weighing)


def _taught(pupil: Learner, teacher: Learner, X: NDArray) -> Learner:
    """On those of `X` that lie in the teacher's places, the more of them the surer it is there."""
    model, params, _, scaling, state = teacher
    noise, rng = state.tracking.adaptation.noise, np.random.default_rng(0)
    X = X[squared_distances(X, state.places.anchors.T).min(1) < state.places.reach**2]
    doubt = (Posterior(model, params, np.asarray(state.covariance)).variance(X) / noise**2).max(1)
    chosen = rng.random(len(X)) < min(state.errors.rows_used / len(X), 1) / (1 + doubt)
    # Without any noise, the pupil would grow too sure of its first guesses.
    y = predict(model, params, X) + noise / 3 * rng.standard_normal((len(X), len(noise)))
    rows = Batch(scaling.user_x(X), scaling.user_y(y), np.ones(len(X)))[chosen]
    packed = Packed.of(pupil)
    while len(rows):
        packed, seen, _ = packed.advance(rows)
        rows = rows[seen.rows :]
    taught = packed.unpack()
    fresh, noise = pupil.state.tracking, noise * scaling.y_spread / pupil.scaling.y_spread
    adaptation = Adaptation.begin(fresh.adaptation.level, noise, state.errors.rows_used)
    adaptation = adaptation.replace(since=0 * noise + 10)
    tracking = fresh.replace(covariance=taught.state.covariance, adaptation=adaptation)
    return pupil._replace(params=taught.params).changing(tracking=tracking)
