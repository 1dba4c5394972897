"""Writing files so that they appear whole or not at all, and noticing when inputs have changed."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from confmesh_ns.system.errors import InputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names the cause when the disk is full or a folder is read-only."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def make_folder(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def require_writable(folder: Path) -> None:
    """Makes the folder and tries it, so that long work is not lost at its end."""
    make_folder(folder)
    with writing(folder):
        tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def whole_or_nothing(path: Path, staging: Path | None = None) -> Iterator[Path]:
    """Yields a hidden path to write to, beside `path` or in the folder `staging`, and then moves it into place."""
    partial = staging / f".partial{path.suffix}" if staging else path.with_name(f".partial.{path.name}")
    make_folder(path.parent)
    with writing(path):
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with whole_or_nothing(path) as partial:
        partial.write_bytes(content)


@contextmanager
def only_one_at_work(folder: Path) -> Iterator[None]:
    """Makes the folder and locks it. Raises an InputError if another process has it."""
    require_writable(folder)
    try:
        with FileLock(folder / ".lock", timeout=5):
            yield
    except Timeout as error:
        raise InputError(f"another command is at work in {folder}.") from error


def fingerprint(files: Iterable[Path], folder: Path, *settings: object) -> str:
    """A short name that changes when a file is edited, added, renamed or moved, but not when all of `folder` moves."""
    stamps = [(os.path.relpath(path, folder), (status := path.stat()).st_size, status.st_mtime_ns) for path in files]
    return hashlib.sha256(repr((stamps, settings)).encode()).hexdigest()[:12]


def real_path(path: Path | str) -> Path:
    """As `Path.resolve`, but a loop of links fails only when it is used, and then as other bad paths do."""
    return Path(os.path.realpath(path))
