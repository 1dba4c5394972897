"""Takes seconds off the start of every nerfstudio command."""

import inspect


def speed_up_stack_walks() -> None:
    """After loading plugins, nerfstudio calls `inspect.stack` 26 times from deep inside imports.

    For each of importlib's own frames, that searches every loaded module and never remembers the answer. Here it is.
    """
    for name in ("importlib._bootstrap", "importlib._bootstrap_external", "runpy"):
        inspect.modulesbyfile[f"<frozen {name}>"] = name
