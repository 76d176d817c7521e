"""Notes tell the user what was left out or reinterpreted. The command shows them on stderr."""

import logging

LOGGER = logging.getLogger("jwnn")


def note(*lines: str) -> None:
    for line in lines:
        LOGGER.warning(line)
