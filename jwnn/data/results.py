"""What every job's result has in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn.data.columns import Columns
from jwnn.data.summary import Summary


class JobResult(Component):
    """It can be saved, prints as its `summary`, and reads the columns `inputs`."""

    inputs: Columns
    summary: Summary

    def cautions(self, X: Any) -> list[str]:
        """What to know before trusting the predictions for `X`."""
        return self._gaps(X, "and stay empty")

    def verify(self) -> None:
        """Raise if the parts do not fit together, as those from a damaged file may not."""
        raise NotImplementedError

    def __str__(self) -> str:
        return str(self.summary)

    def _gaps(self, X: Any, consequence: str) -> list[str]:
        missing = np.isnan(self.inputs.encode(X)).any(1).sum()
        line = f"{missing} row(s) lack an input or have an unseen category, {consequence}."
        return [line] if missing else []


class TableResult(JobResult):
    """It predicts every row: in place of a gap or an unseen category, it reads the mean."""

    def cautions(self, X: Any) -> list[str]:
        return self._gaps(X, "so their predictions are less certain")

    def _standard(self, encoded: NDArray) -> NDArray:
        """With the markers, and with NaN in the gaps."""
        return self.scaling.standard_x(self.inputs.with_markers(encoded))  # type: ignore[attr-defined]
