"""Wavelet neural networks that learn small, smooth models from data full of outliers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
