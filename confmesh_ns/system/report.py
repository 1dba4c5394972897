"""The report on a mesh. Each stage adds to it as it works, and what a stage caches keeps its part of the report."""

import json
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

import psutil
import torch

from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import write_whole
from confmesh_ns.system.progress import say, some_of


@dataclass
class Report:
    """Facts about how a mesh was made. What is not known, as for a run from an earlier release, is None."""

    input: str | None = None
    """The folder, video or transforms.json that was given."""
    pose_files: list[str] = field(default_factory=list)
    """The files that poses and sparse points were read from."""
    photos_found: int | None = None
    photos_used: int | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    """Each photo or other file of the input that was not used, and why."""
    reprojection_error: float | None = None
    """The median, in pixels of the original photos, for keypoints that were matched to check the poses."""
    poses_moved: dict[str, float] = field(default_factory=dict)
    """If given poses were refined: the cameras' median `degrees` and `distance`, the `largest_` of each, and the
    `reprojection_error_before`."""
    control: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """For each ground control point, in metres east, north and up: its `residual`, and its error when `held_out`."""
    depth_maps_used: int | None = None
    explained: float | None = None
    """The share of a typical photo's texture that other photos confirm through the trained surface."""
    unit: str | None = None
    """Either "m", or None if it is not known."""
    unit_source: str | None = None
    up: list[float] | None = None
    """A unit vector, in the frame of the input's poses."""
    up_source: str | None = None
    warnings: list[str] = field(default_factory=list)
    stages: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each one's `seconds` and `peak_mb`, and `peak_gpu_mb` on a GPU. A cached stage has those of its first run."""

    def include(self, later: "Report") -> None:
        """Takes over all that a `later` report knows."""
        for name, value in vars(later).items():
            if isinstance(value, dict):
                value = getattr(self, name) | value
            elif name in ("warnings", "pose_files"):
                value = list(dict.fromkeys(getattr(self, name) + value))
            if value is not None:
                setattr(self, name, value)

    def save(self, path: Path) -> None:
        write_whole(path, json.dumps(asdict(self), indent=1).encode())

    @staticmethod
    def of(entries: dict) -> "Report":
        return Report(**{f.name: entries[f.name] for f in fields(Report) if f.name in entries})

    @staticmethod
    def read(path: Path) -> "Report":
        """What `save` wrote, or an empty report if there is no such file."""
        try:
            return Report.of(json.loads(path.read_bytes()) if path.is_file() else {})
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is damaged. It holds only a report, and can be deleted.") from error


_OF_THE_PROCESS = Report()
"""For nerfstudio's commands, which do one job and give us no place to begin a report."""
_current = ContextVar("report", default=_OF_THE_PROCESS)


def current_report() -> Report:
    return _current.get()


@contextmanager
def reporting() -> Iterator[Report]:
    """Begins a report of its own for the work inside."""
    token = _current.set(report := Report())
    try:
        yield report
    finally:
        _current.reset(token)


def warn(message: str) -> None:
    if message not in current_report().warnings:
        current_report().warnings.append(message)
        say(f"Warning: {message}")


def leave_out(files: Iterable[Path], reason: str) -> None:
    """Names files of the input that are not used. A file keeps the first reason that it is given."""
    report = current_report()
    if new := [path for path in files if str(path) not in report.left_out]:
        report.left_out |= dict.fromkeys(map(str, new), reason)
        common = os.path.commonpath([path.parent for path in new])
        say(f"Leaving out {some_of([os.path.relpath(path, common) for path in new])} in {common}: {reason}.")


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Records the time and the peak memory of the work inside."""
    start, process, done = time.perf_counter(), psutil.Process(), threading.Event()
    peaks: dict[str, float] = {}

    def sample() -> None:
        on_gpu = {"peak_gpu_mb": torch.cuda.memory_reserved()} if torch.cuda.is_initialized() else {}
        for kind, size in ({"peak_mb": process.memory_info().rss} | on_gpu).items():
            peaks[kind] = max(peaks.get(kind, 0), size // 10**6)

    def watch() -> None:
        while not done.wait(0.1):
            sample()

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    sample()
    current_report().stages[name] = {"seconds": round(time.perf_counter() - start, 1)} | peaks
