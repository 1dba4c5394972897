"""Runs a command in a process that has already imported the libraries, which would take ten seconds each time."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

LIBRARIES = ["nerfstudio.engine.trainer", "nerfstudio.models.splatfacto", "nerfstudio.models.nerfacto"]
"""None of these loads a plugin, so each command still finds ours as it does for users."""


def run_forked(command, cwd):
    """The exit status, and all that was printed."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    with tempfile.NamedTemporaryFile() as log:
        (process := context.Process(target=_become, args=(command, cwd, log.name))).start()
        process.join()
        return process.exitcode, Path(log.name).read_text()


def _become(command, cwd, log):
    os.chdir(cwd)
    output = os.open(log, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(output, stream)
    sys.argv = command
    sys.stdout.reconfigure(line_buffering=True)
    try:
        runpy.run_path(command[0], run_name="__main__")
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(1)
