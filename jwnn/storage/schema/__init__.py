"""Model format 2: every name that a header can hold. docs/model-files.md says how it may grow.

Nothing here imports the rest of jwnn, so no change of the source can change a file by accident.
"""

from typing import Literal

import msgspec

from jwnn.storage.schema.learning import LearningState
from jwnn.storage.schema.predictors import Predictor

FORMAT = 2
LEARNING_VERSION = 2


class Learning(msgspec.Struct, forbid_unknown_fields=True):
    """What only further learning needs. It changes more often, so it has its own version."""

    version: Literal[1, 2]
    state: LearningState


class Header(msgspec.Struct, forbid_unknown_fields=True):
    jwnn: Literal[2]
    predictor: Predictor
    learning: Learning | None  # None for a density, which does not go on learning
