"""A job as users call it: its result can go on learning, which the job knows nothing of."""

from collections.abc import Callable
from functools import wraps


def with_learning[**Arguments, Plain, Learning](
    job: Callable[Arguments, Plain], finish: Callable[[Plain], Learning]
) -> Callable[Arguments, Learning]:
    """`job`, with its name and its help. It belongs in the module that defines `finish`."""

    @wraps(job)
    def call(*arguments: Arguments.args, **settings: Arguments.kwargs) -> Learning:
        return finish(job(*arguments, **settings))

    call.__module__ = finish.__module__  # where pickle looks for it
    return call
