"""Wavelets and kernels: the functions that units shift and stretch."""

from jwnn.wavelets.base import Wavelet
from jwnn.wavelets.dyadic import BSpline, Daubechies, Haar
from jwnn.wavelets.kernels import Epanechnikov, Gaussian, Kernel, Quartic, Triangular
from jwnn.wavelets.smooth import (
    GaussianDerivative,
    MexicanHat,
    Morlet,
    Polywog1,
    Polywog2,
    Polywog3,
    Polywog4,
    Rasp1,
    Rasp2,
)

__all__ = [
    "BSpline",
    "Daubechies",
    "Epanechnikov",
    "Gaussian",
    "GaussianDerivative",
    "Haar",
    "Kernel",
    "MexicanHat",
    "Morlet",
    "Polywog1",
    "Polywog2",
    "Polywog3",
    "Polywog4",
    "Quartic",
    "Rasp1",
    "Rasp2",
    "Triangular",
    "Wavelet",
]
