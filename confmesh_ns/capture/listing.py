"""The files in the user's folder: which are photos, and why any of the others is not used."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from confmesh_ns.planning.limits import MAX_PHOTOS, require_at_most
from confmesh_ns.system.report import leave_out

WORK_MARKER = ".confmesh-work"
"""A file that marks a folder as ours, in case it lies inside the input."""
_IMAGE = r"\.(jpe?g|png|hei[cf]|avif|tiff?|webp|bmp)$"
_VIDEO = r"\.(mp4|mov|m4v|mkv|avi|webm|m2?ts|3gp|mpe?g)$"
_NO_INPUT = re.compile(
    r"[.@].*|__MACOSX|outputs|.*\.(ply|glb|obj|stl|3mf)(\.[0-9a-f]+)?\.(png|json|texture\.jpg)", re.I
)
"""Hidden files and folders, and what we wrote ourselves."""
_PHOTO = "a photo"
_KINDS = {
    rf"(^|/)(images|masks?|depths?)_\d+/.*{_IMAGE}": "smaller copies are not needed",
    rf"(^|/)masks?/.*{_IMAGE}": "no photo in use has such a mask",
    r"(^|/)(depths?|conf(idence)?)[/_][^/]*$|\.(exr|pfm|depth|conf)$": "not a depth map that a photo in use can take",
    rf"(^|[/_. -])(depth|disp(arity)?|conf(idence)?|normal|mask|thumb(nail)?)s?([/_. \d-].*)?{_IMAGE}": (
        "by their names these are maps, masks or thumbnails, and not photos"
    ),
    _IMAGE: _PHOTO,
    _VIDEO: "a video is used only if there are no photos, or if it is named as the input",
    r"\.(dng|cr[23]|nef|arw|raf|orf|rw2)$": "raw photos must first be developed, to JPEG or TIFF",
    r"(^|/)(transforms[^/]*\.json|cameras\.(bin|txt))$": "the poses come from elsewhere",
    r"(^|/)gcp[^/]*$": "ground control is read only from gcp_list.txt, and not for a splat",
    r"\.(json|xml|csv|np[yz])$": "not a file that the poses in use are read from",
}
"""By the first pattern that a file's path has within the input: what the file is, or why it is not used."""


def list_images(folder: Path) -> list[Path]:
    """The image files and arrays in the folder and below it."""
    return [path for path in _list_files(folder) if re.search(rf"{_IMAGE}|\.(exr|npy)$", path.name, re.I)]


def by_photo(folder: Path, kind: str, photos: Sequence[Path]) -> list[Path | None]:
    """Each photo's file in `folder`/`kind`, or None. That of images/a/b.jpg is a/b or a/b.jpg, with any ending."""
    files = {
        path.relative_to(folder / kind).with_suffix("").as_posix().lower(): path for path in list_images(folder / kind)
    }
    names = (re.sub("^(images|rgb)/", "", Path(os.path.relpath(path, folder)).as_posix().lower()) for path in photos)
    return [files.get(name) or files.get(name.rpartition(".")[0]) for name in names]


def list_photos(folder: Path) -> list[Path]:
    """The images that are not masks, maps, thumbnails or smaller copies."""
    photos = [path for path in _list_files(folder) if _kind(path, folder) == _PHOTO]
    require_at_most(len(photos), MAX_PHOTOS, f"the number of photos in {folder}")
    return photos


def list_videos(folder: Path) -> list[Path]:
    return [path for path in _list_files(folder) if re.search(_VIDEO, path.name, re.I)]


def account_for(folder: Path, used: Iterable[Path], photos_reason: str) -> int:
    """Names all the input in `folder` that is not `used`, and returns how many photos are among that."""
    known, unused = set(map(os.path.realpath, used)), defaultdict(list)
    for path in _list_files(folder):
        if (kind := _kind(path, folder)) and os.path.realpath(path) not in known:
            unused[kind].append(path)
    for kind, paths in unused.items():
        leave_out(paths, photos_reason if kind == _PHOTO else kind)
    return len(unused[_PHOTO])


def _kind(path: Path, folder: Path) -> str | None:
    name = path.relative_to(folder).as_posix()
    return next((kind for pattern, kind in _KINDS.items() if re.search(pattern, name, re.I)), None)


def _list_files(folder: Path) -> list[Path]:
    """With numbers in names in their numerical order. Links are followed, to each folder once."""

    def unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            leave_out([Path(error.filename)], f"the folder cannot be read ({error.strerror})")

    found, visited = [], set()
    for place, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(place)) in visited or WORK_MARKER in names:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _NO_INPUT.fullmatch(name))
        found += [Path(place, name) for name in names if not _NO_INPUT.fullmatch(name)]
    return sorted(found, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(path).lower()), path))
