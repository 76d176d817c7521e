"""Turning version 1 of the state for further learning into the present one.

The parameters, their covariance, the noise and the counts carry over. Its rows are dropped, and
the evidence for a change starts from none.
"""

from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

from jwnn.identification.records import LONGEST_BRIDGE
from jwnn.online.adaptation import Adaptation
from jwnn.online.plants.following import Follower, Learning
from jwnn.online.plants.plant import Plant
from jwnn.online.plants.reviews import Evidence
from jwnn.online.tables.places import Places
from jwnn.online.tables.starting import FIRST_VALUES
from jwnn.online.tables.state import Origin, StreamState
from jwnn.storage.bindings import Binding
from jwnn.storage.schema import learning

_JUDGED = 256  # rows that a plant kept, beyond those that a start reads


def _adaptation(**fields: Any) -> Adaptation:
    old = SimpleNamespace(**fields)
    if old.noise.ndim > 1:  # with members on the first axis
        each = (dict(zip(fields, own, strict=True)) for own in zip(*fields.values(), strict=True))
        return jax.tree.map(lambda *own: np.stack(own), *(_adaptation(**own) for own in each))
    return Adaptation.begin(old.level_step, old.noise, old.seen).replace(
        scope=old.prior_output_variance,
        shifted=old.total_shift,
        reshaped=np.minimum(old.last_opening, 1),
        changes=old.alarms,
    )


def _table_stream(**fields: Any) -> StreamState:
    old = SimpleNamespace(**fields)
    anchors, origin = old.coverage.anchors, None
    if restart := old.restart:
        rows = restart.first_rows
        is_young = rows is not None and len(rows.x) < FIRST_VALUES
        first = np.sort(np.hstack([rows.x, rows.y]), axis=0) if is_young else None
        settings = restart.seed, restart.output_shape, restart.may_add_units
        origin = Origin(restart.terms, restart.trainer, *settings, first)
    places = Places(anchors, old.coverage.reach, np.zeros((3, len(anchors))))
    return StreamState(old.filter, places, old.innovations, old.weight_level, origin)


def completed(result: Any) -> Any:
    """A plant's state can be converted only once its members are known."""
    if not (isinstance(result, Plant) and isinstance(result.learning, SimpleNamespace)):
        return result
    old, ensemble = result.learning, result.ensemble

    def counted(own: Any) -> Any:
        changes = np.broadcast_to(old.changes, own.tracking.adaptation.changes.shape).copy()
        adaptation = own.tracking.adaptation.replace(changes=changes)
        return own.replace(tracking=own.tracking.replace(adaptation=adaptation))

    rows = old.latest_rows[_JUDGED - LONGEST_BRIDGE :, : -ensemble.outputs]
    parts = old.trainer, tuple(map(counted, old.filters)), old.error_filter, Evidence.none(ensemble)
    figures = old.free_run_error, old.error_filter.noise, old.rows_since_review, old.has_state
    follower = Follower(result._runner, Learning(*parts, rows, *figures)).remembering(rows[:0])
    evidence = follower.learning.evidence.replace(state=follower.state())
    return result.replace(learning=follower.learning.replace(evidence=evidence))


PARTS = [
    Binding(learning.Cusums, (_adaptation,), {}),
    Binding(learning.TableStream, (_table_stream,), {}),
    *(
        Binding(node, (SimpleNamespace,), {})
        for node in (learning.KeptRows, learning.Coverage, learning.Restart, learning.PlantStream)
    ),
]
