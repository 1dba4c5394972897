"""The ways that work ends early, other than by a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """The photos, the options or the machine cannot give a mesh. The message is one line that names the cause."""


class TrainingStopped(Exception):
    """Ctrl-C ended training after a checkpoint. ns-train would swallow a KeyboardInterrupt and exit with 0."""


@contextmanager
def naming_files() -> Iterator[None]:
    """Turns the system's refusal of a file, for whatever reason and wherever it comes, into an InputError."""
    try:
        yield
    except OSError as error:
        if named := as_input_error(error):
            raise named from error
        raise


def as_input_error(error: BaseException) -> InputError | None:
    """The InputError that `error` is or stands for. None means a bug."""
    if isinstance(error, OSError) and error.filename is not None:
        return InputError(f"{error.filename} cannot be used: {error.strerror}.")
    return error if isinstance(error, InputError) else None


def refuse_any(faults: dict[str, bool]) -> None:
    """Takes messages and whether each applies, and raises the first that does."""
    for fault, found in faults.items():
        if found:
            raise InputError(f"{fault}.")
