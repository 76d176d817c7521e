"""The results of a sweep so far, and the file that lets it go on after a kill."""

import os
import time
from typing import Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.atomic import replacing
from jwnn._support.errors import InputError
from jwnn.sweeps import hosts
from jwnn.sweeps.scoring import MEASURES, Task

_LEAST_PAUSE = 1.0  # seconds between two writes
_DONE, _QUICK, _MEASURES = 0, 1, slice(2, None)  # the columns of the results


class Checkpoint:
    """With no `path` it only holds the results. Only the first host touches the file."""

    def __init__(self, runs: int, path: str | os.PathLike[str] | None, digests: NDArray) -> None:
        self._path, self._digests = path if hosts.is_first() else None, digests
        self._results = np.zeros((runs, len(MEASURES) + 2))
        self._due = 0.0

    @property
    def measures(self) -> NDArray:
        return self._results[:, _MEASURES]

    @property
    def done(self) -> NDArray:
        return self._results[:, _DONE] > 0

    @property
    def quick(self) -> NDArray:
        return self._results[:, _QUICK] > 0

    def record(self, task: Task, measures: NDArray) -> None:
        self._results[task.numbers] = np.insert(measures, [0, 0], [1, task.quick], axis=1)
        if time.monotonic() > self._due:
            self._write()

    def __enter__(self) -> Self:
        try:
            if self._path is not None and os.path.exists(self._path):
                self._results = self._read(self._path)
            self._write()  # a path that cannot be written is refused before any work
        except InputError:
            hosts.gather(False)  # or the others would wait for this host
            raise
        if not hosts.gather(True).all():
            raise InputError("The first process cannot use the checkpoint; see its message.")
        self._results = hosts.from_first(self._results)
        return self

    def __exit__(self, *_: object) -> None:
        self._write()

    def _write(self) -> None:
        if self._path is not None:
            began = time.monotonic()
            with replacing(self._path) as file:
                np.savez(file, sweep=self._digests, results=self._results)
            self._due = began + max(_LEAST_PAUSE, 50 * (time.monotonic() - began))

    def _read(self, path: str | os.PathLike[str]) -> NDArray:
        try:
            with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
                same = (archive["sweep"] == self._digests).all(1)
                if same.all():
                    return archive["results"].reshape(self._results.shape)
        except Exception as error:  # a foreign or damaged file can fail in any way
            raise InputError(
                f"{path} is not the checkpoint of a sweep, or it is damaged, so it is not "
                "overwritten. Choose another name."
            ) from error
        cause = "settings, or another version of jwnn or JAX" if same[0] else "data or validation"
        raise InputError(
            f"{path} is the checkpoint of a sweep with other {cause}. "
            "Delete it, or choose another name."
        )
