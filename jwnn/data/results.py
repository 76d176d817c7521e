"""What every job's result has in common."""

from typing import Any

import numpy as np

from jwnn._support.component import Component
from jwnn.data.columns import Columns
from jwnn.data.summary import Summary


class JobResult(Component):
    """It can be saved, prints as its `summary`, and reads the columns `inputs`."""

    inputs: Columns
    summary: Summary

    def cautions(self, X: Any) -> list[str]:
        """What to know before trusting the predictions for `X`."""
        missing = np.isnan(self.inputs.encode(X)).any(1).sum()
        line = f"{missing} row(s) lack an input or have an unseen category, and stay empty."
        return [line] if missing else []

    def verify(self) -> None:
        """Raise if the parts do not fit together, as those from a damaged file may not."""
        raise NotImplementedError

    def __str__(self) -> str:
        return str(self.summary)
