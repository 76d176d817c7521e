"""Models: pure functions of a pytree of parameters. Importing one registers its name."""

from jwnn.models.base import Model
from jwnn.models.elliptical import Elliptical
from jwnn.models.linear import Linear
from jwnn.models.network import Network
from jwnn.models.ridge import Ridge

__all__ = ["Elliptical", "Linear", "Model", "Network", "Ridge"]
