"""What a wavelet is to the models."""

from jax import Array

from jwnn._support.component import Component


class Wavelet(Component, kind="wavelet"):
    """A function of one variable, applied elementwise. A new wavelet defines `__call__`."""

    def __call__(self, x: Array) -> Array:
        raise NotImplementedError
