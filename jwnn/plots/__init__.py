"""Pictures. Each function gives a Matplotlib `Figure`, and none touches pyplot's state."""

from jwnn.plots.canvas import save
from jwnn.plots.classification import classes
from jwnn.plots.densities import density
from jwnn.plots.fits import overview
from jwnn.plots.sweeps import demo, sweep

__all__ = ["classes", "demo", "density", "overview", "save", "sweep"]
