"""Wavelets: the functions that units shift and stretch."""

from jwnn.wavelets.base import Wavelet
from jwnn.wavelets.smooth import GaussianDerivative, MexicanHat, Morlet

__all__ = ["GaussianDerivative", "MexicanHat", "Morlet", "Wavelet"]
