"""A loss from flat settings, as the command and the scikit-learn estimators take them."""

from typing import Any

from jwnn.errors import InputError
from jwnn.losses import Loss
from jwnn.trainers import Recursive


def choose_loss(loss: Loss | str | None, c: float | None, trainer: Any) -> Loss | str | None:
    """`loss` with its threshold set to `c`. None leaves the choice to the job."""
    if c is None:
        return loss
    if loss is None and trainer != "recursive":
        raise InputError("c belongs to a loss, so name the loss too.")
    return Loss.of(loss or Recursive().loss).replace(c=c)
