"""Faults in what the user gave us, as opposed to bugs."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """The message is one line that names the cause."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """For commands: the message instead of a traceback, and a non-zero exit."""
    try:
        yield
    except InputError as error:
        raise SystemExit(f"confmesh: {error}") from None
