#!/usr/bin/env python3
"""Sets up .venv from the lock file, then runs one task in it. Needs only Python.

python3 run.py demo     train on a generated scene and save its mesh and a picture
python3 run.py test     run the tests; further arguments go to pytest
python3 run.py lint     run ruff and mypy
python3 run.py setup    do nothing more
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
TASKS = {
    "demo": [["confmesh", "demo"]],
    "test": [["pytest", "-n", "2", "--dist", "loadfile", "--no-loadscope-reorder"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]],
    "setup": [],
}


def call(*command: object) -> None:
    if status := subprocess.call([str(word) for word in command], cwd=ROOT):
        sys.exit(status)


def find_uv() -> str:
    """The user's own, or one installed beside the project."""
    private = ROOT / ".uv" / PROGRAMS
    if found := shutil.which("uv") or shutil.which("uv", path=private):
        return found
    venv.create(private.parent, with_pip=True)
    call(private / "python", "-m", "pip", "install", "--quiet", "uv")
    return str(private / "uv")


def python_choice() -> list[str]:
    """xatlas and fpsample, which nerfstudio needs, both have wheels only up to Python 3.12. That needs no compiler."""
    return [] if shutil.which("cl" if os.name == "nt" else "c++") else ["--python", "3.12"]


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # The tests import only a small part of what is installed, and compiling all of it takes a minute.
    lazily = ["--no-compile-bytecode"] if "CI" in os.environ else []
    call(find_uv(), "sync", "--frozen", "--inexact", *lazily, *python_choice())
    for program, *arguments in TASKS[sys.argv[1]]:
        call(ROOT / ".venv" / PROGRAMS / program, *arguments, *sys.argv[2:])
