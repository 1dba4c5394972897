"""Poses are found and checked once, and kept with what the report said of them."""

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from confmesh_ns.capture import Capture, Frame
from confmesh_ns.capture.listing import WORK_MARKER
from confmesh_ns.capture.saved import save_capture
from confmesh_ns.system.files import require_writable
from confmesh_ns.system.progress import say
from confmesh_ns.system.report import Report, current_report, reporting

RECIPE = 3
"""Part of each cached result's name. It is raised when the same input would give another result."""


def cached_capture(folder: Path, data: Path, make: Callable[[], Capture]) -> Path:
    """The file in `folder` that holds what `make` gives for the input `data`. It runs only if there is none."""
    saved, notes = folder / "capture.npz", folder / "report.json"
    if saved.is_file():
        say(f"Using the poses in {folder}")
    else:
        require_writable(folder)
        (folder / WORK_MARKER).touch()
        with FileLock(folder / ".lock"), reporting() as report:
            if not saved.is_file():  # Another command may have made it while this one waited.
                capture = make()
                report.save(notes)
                save_capture(saved, data, capture, Frame.around(capture))
    current_report().include(Report.read(notes))
    return saved
