"""The errors that jwnn raises on purpose. The command shows them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """The data, a file or a setting cannot be used; the message names the cause."""


class DivergenceError(InputError):
    """Training did not stay finite; the message says what to change."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the `known` ones, with the nearest of them."""
    choices = list(known)
    nearest = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(map(repr, choices[:40])) + (", ..." if len(choices) > 40 else "")
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from {listed}.")


def extra(module: str, name: str) -> Any:
    """A module that only the extra of this `name` installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'That needs {module}. In jwnn\'s folder, run: pip install ".[{name}]"'
        ) from error
