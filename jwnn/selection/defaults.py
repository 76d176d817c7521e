"""The model and the trainer that a job uses for what the user left unsaid."""

import math
from functools import singledispatch
from typing import Any

from jwnn._support.errors import InputError, unknown
from jwnn.data.dataset import TableSize
from jwnn.losses import Cauchy, Loss
from jwnn.models import (
    DoubleNeuron,
    Elliptical,
    Function,
    Model,
    Multiresolution,
    Network,
    Neuron,
    Sum,
    Tensor,
)
from jwnn.priors import Evidence
from jwnn.selection.multiresolution.refining import most_nodes
from jwnn.selection.starts import EXACT, is_physical
from jwnn.trainers import LeastSquares, LevenbergMarquardt, Recursive, Trainer

_MOST_PARAMETERS = 600


def choose_model(choice: Model | str | None, units: int | None, size: TableSize) -> Model:
    """A model is taken as it is given; one that is only named is sized to suit the data."""
    model = Model.of(choice or "elliptical")
    if not isinstance(choice, Model):
        model = sized(model, size)
    if units is not None and not hasattr(model, "units"):
        raise InputError(f"The {model.name} model has no number of units to set.")
    return model if units is None else model.replace(units=units)


def choose_trainer(choice: Trainer | str | None, loss: Loss | str | None, model: Model) -> Trainer:
    if choice is None or choice == "batch":
        trainer = batch_trainer(model)
    elif isinstance(choice, str) and choice not in Trainer.names():
        raise unknown("trainer", choice, ["batch", *Trainer.names()])
    else:
        trainer = Trainer.of(choice)
    if loss is not None and not hasattr(trainer, "loss"):
        raise InputError(f"The {trainer.name} trainer has no loss to set.")
    return trainer if loss is None else trainer.replace(loss=Loss.of(loss))


@singledispatch
def sized(model: Model, size: TableSize) -> Model:
    """`model` with a structure that suits a table of this `size`."""
    return model


@sized.register
def _sized_network(model: Network, size: TableSize) -> Network:
    return model.replace(linear=True, units=_affordable(model.units, size.inputs + 2))


@sized.register
def _sized_elliptical(model: Elliptical, size: TableSize) -> Elliptical:
    inputs = size.inputs
    rank = None if inputs <= 4 else 2  # a triangular shape grows with the square of the inputs
    return model.replace(linear=True, rank=rank, units=_affordable(model.units, 3 * inputs + 1))


@sized.register
def _sized_tensor(model: Tensor, size: TableSize) -> Tensor:
    return model.replace(linear=True, units=_affordable(model.units, 2 * size.inputs + 1))


@sized.register
def _sized_neuron(model: Neuron, size: TableSize) -> Neuron:
    return model.replace(**_synapse_size(size))


@sized.register
def _sized_double_neuron(model: DoubleNeuron, size: TableSize) -> DoubleNeuron:
    return model.replace(**_synapse_size(size), output_units=8, output_width=1.0)


@sized.register
def _sized_multiresolution(model: Multiresolution, size: TableSize) -> Multiresolution:
    return model.replace(units=most_nodes(model, size.rows))


@singledispatch
def batch_trainer(model: Model) -> Trainer:
    return LevenbergMarquardt()


@batch_trainer.register
def _double_neuron_trainer(model: DoubleNeuron) -> Trainer:
    # A tight start keeps the output synapse from reaching out to the outliers.
    return LevenbergMarquardt(prior=Evidence(prior_variance=0.03, most_variance=1.0))


@batch_trainer.register
def _function_trainer(model: Function | Sum) -> Trainer:
    return EXACT if is_physical(model) else LevenbergMarquardt()


@batch_trainer.register
def _multiresolution_trainer(model: Multiresolution) -> Trainer:
    # The nodes come with weights that are nearly right, so a few solves are enough.
    return LeastSquares(epochs=20, loss=Cauchy(c=3.0), ridge=1e-6, tolerance=1e-3)


def _synapse_size(size: TableSize) -> dict[str, Any]:
    """Generous, because the prior learns for each input which levels it needs."""
    synapses = size.inputs * size.targets
    wavelets = min(62, max(4, _MOST_PARAMETERS // (2 * synapses)))
    return {"units": wavelets + 2, "levels": round(math.log2(wavelets / 2 + 1)), "linear": True}


def _affordable(units: int, parameters_per_unit: int) -> int:
    return min(units, max(3, _MOST_PARAMETERS // parameters_per_unit))


def choose_loss(loss: Loss | str | None, c: float | None, trainer: Any) -> Loss | str | None:
    """`loss` with its threshold set to `c`. None leaves the choice to the job."""
    if c is None:
        return loss
    if loss is None and trainer != "recursive":
        raise InputError("c belongs to a loss, so name the loss too.")
    return Loss.of(loss or Recursive().loss).replace(c=c)
