"""A fitted model in forms that run without jwnn: a JAX program, or coefficients for a formula."""

from jwnn.export.documents import coefficients
from jwnn.export.programs import program
from jwnn.export.saving import save

__all__ = ["coefficients", "program", "save"]
