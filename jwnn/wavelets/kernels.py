"""Kernels: bumps that are never negative. The formulas take NumPy and JAX arrays alike."""

from typing import Any, ClassVar

from jwnn.wavelets.base import Wavelet


class Kernel(Wavelet, listed=False):
    """A bump K(x) centred on zero. A new kernel defines `__call__` and `integral`."""

    breadth: ClassVar[float] = 0.5  # the spacing at which copies overlap to a level sum
    reach: ClassVar[float] = 1.0  # beyond this it is zero, or too small to matter

    def integral(self, x: Any) -> Any:
        """∫K from −∞ to x, for NumPy arrays."""
        raise NotImplementedError


class Gaussian(Kernel):
    """exp(−x²/2)."""

    breadth: ClassVar[float] = 1.0
    reach: ClassVar[float] = 10.0

    def __call__(self, x: Any) -> Any:
        return x.__array_namespace__().exp(-(x**2) / 2)

    def integral(self, x: Any) -> Any:
        from scipy.special import ndtr  # installed with JAX, whose own would compile for each shape

        return 2.5066282746310002 * ndtr(x)


class Quartic(Kernel):
    """(15/16)(1 − x²)² for |x| < 1, and zero beyond."""

    def __call__(self, x: Any) -> Any:
        return 15 / 16 * (1 - _inside(x) ** 2) ** 2

    def integral(self, x: Any) -> Any:
        x = _inside(x)
        return 0.5 + x * (15 - x**2 * (10 - 3 * x**2)) / 16


class Epanechnikov(Kernel):
    """(3/4)(1 − x²) for |x| < 1, and zero beyond."""

    def __call__(self, x: Any) -> Any:
        return 0.75 * (1 - _inside(x) ** 2)

    def integral(self, x: Any) -> Any:
        x = _inside(x)
        return 0.5 + x * (3 - x**2) / 4


class Triangular(Kernel):
    """1 − |x| for |x| < 1, and zero beyond."""

    def __call__(self, x: Any) -> Any:
        return 1 - abs(_inside(x))

    def integral(self, x: Any) -> Any:
        x = _inside(x)
        return 0.5 + x * (1 - abs(x) / 2)


def _inside(x: Any) -> Any:
    return x.clip(-1, 1)
