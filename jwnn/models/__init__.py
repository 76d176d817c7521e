"""Models: pure functions of a pytree of parameters. Importing one registers its name."""

from jwnn.models.base import Model
from jwnn.models.elliptical import Elliptical
from jwnn.models.function import Function
from jwnn.models.linear import Linear
from jwnn.models.multiresolution import Multiresolution
from jwnn.models.network import Network
from jwnn.models.neuron import DoubleNeuron, Neuron
from jwnn.models.probabilities import Probabilities
from jwnn.models.radial import Radial
from jwnn.models.ridge import Ridge
from jwnn.models.sum import Sum
from jwnn.models.tensor import Tensor

__all__ = [
    "DoubleNeuron",
    "Elliptical",
    "Function",
    "Linear",
    "Model",
    "Multiresolution",
    "Network",
    "Neuron",
    "Probabilities",
    "Radial",
    "Ridge",
    "Sum",
    "Tensor",
]
