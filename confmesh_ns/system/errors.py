"""The ways that work ends early, other than by a bug."""


class InputError(Exception):
    """The photos, the options or the machine cannot give a mesh. The message is one line that names the cause."""


class TrainingStopped(Exception):
    """Ctrl-C ended training after a checkpoint. ns-train would swallow a KeyboardInterrupt and exit with 0."""


def refuse_any(faults: dict[str, bool]) -> None:
    """Takes messages and whether each applies, and raises the first that does."""
    for fault, found in faults.items():
        if found:
            raise InputError(f"{fault}.")
