"""Pictures. Each function gives a Matplotlib `Figure`, and none touches pyplot's state."""

from jwnn.plots.canvas import save
from jwnn.plots.fits import overview
from jwnn.plots.sweeps import demo, sweep

__all__ = ["demo", "overview", "save", "sweep"]
