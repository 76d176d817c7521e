"""The `jwnn` command. Each subcommand is a module with `add_arguments` and `run`.

Those modules reach the library through the lazy `jwnn` package, so `--help` never loads JAX.
"""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from typing import Any, NoReturn

from jwnn._support.errors import InputError, unknown
from jwnn.cli import cache, output

COMMANDS = (
    "demo",
    "fit",
    "predict",
    "score",
    "sweep",
    "update",
    "monitor",
    "clean",
    "identify",
    "simulate",
    "forecast",
    "density",
    "show",
    "export",
)


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Name a mistyped option, and not the required one that then seems to be missing."""
        if self.get_default("run"):
            known = [name for name in self._option_string_actions if name.startswith("--")]
            for word in takewhile("--".__ne__, args):
                typed = word.partition("=")[0]
                if typed.startswith("--") and not any(name.startswith(typed) for name in known):
                    raise unknown("option", typed, known)
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:  # type: ignore[override]
        from importlib.metadata import version

        print("jwnn", version("jwnn"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit code: 2 for bad input."""
    if argv is None:  # the process is ours, and collecting garbage takes a tenth of a short one
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        arguments = _parse(sys.argv[1:] if argv is None else list(argv))
        with output.notes_on_stderr(), cache.compiled_programs():
            arguments.run(arguments)
    except InputError as error:
        print(f"jwnn: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("jwnn: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _parse(words: list[str]) -> argparse.Namespace:
    if words and not words[0].startswith("-") and words[0] not in COMMANDS:
        raise unknown("command", words[0], COMMANDS)
    return _parser().parse_args(words)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="jwnn", description="Learn small, smooth models from measurements full of outliers."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"jwnn.cli.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=text.splitlines()[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
