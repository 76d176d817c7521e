"""Pictures. Each function gives a Matplotlib `Figure`, and none touches pyplot's state."""

from jwnn.plots.canvas import save
from jwnn.plots.classification import classes
from jwnn.plots.densities import density
from jwnn.plots.dynamics import forecast, simulation, spikes
from jwnn.plots.fits import agreement, fit, learning, overview
from jwnn.plots.influence import losses
from jwnn.plots.inputs import effects
from jwnn.plots.monitoring import alarms
from jwnn.plots.responses import responses
from jwnn.plots.surfaces import units
from jwnn.plots.sweeps import demo, sweep

__all__ = [
    "agreement",
    "alarms",
    "classes",
    "demo",
    "density",
    "effects",
    "fit",
    "forecast",
    "learning",
    "losses",
    "overview",
    "responses",
    "save",
    "simulation",
    "spikes",
    "sweep",
    "units",
]
