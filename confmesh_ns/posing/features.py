"""Keypoints, found in upright copies of the photos, because pycolmap cannot read all that users bring."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from statistics import median
from typing import Any

import pycolmap
from PIL import ExifTags, Image

from confmesh_ns.capture.earth import Position
from confmesh_ns.capture.images import decode, open_image, orientation, turned_size
from confmesh_ns.capture.masks import load_mask
from confmesh_ns.capture.panorama import has_panoramic_shape, spherical_lens, wraps_around
from confmesh_ns.capture.pixels import read_each
from confmesh_ns.posing.gps import read_position
from confmesh_ns.system.files import make_folder, writing
from confmesh_ns.system.progress import progress_bar

_COPY_SIZE = 1600
"""Keypoints are found at up to this many pixels a side, or twice that in a panorama. More is finer, and slower."""
_DOUBLED_BELOW = 900
"""SIFT doubles smaller photos first, which finds more keypoints at four times the cost."""
_KEYPOINTS = 3000
"""For each photo. More link weak views better, and matching time goes with their square."""
_BATCH = 16


@dataclass(frozen=True)
class Copy:
    """A small upright copy of a photo, and what its EXIF says."""

    name: str
    original: Path
    mask: Path | None
    size: tuple[int, int]
    """The original's width and height, when it is upright."""
    copy_size: tuple[int, int]
    lens: tuple[object, ...]
    """Photos that agree in this and in size share their intrinsics."""
    focal: float | None
    """In lengths of the longer side, if EXIF has it."""
    position: Position | None
    wraps_around: bool
    kept: float
    """The share of it that is not masked."""


def make_copies(photos: Sequence[Path], masks: Sequence[Path | None], folder: Path) -> list[Copy]:
    """Writes a copy of each photo and its mask to `folder`. Photos that cannot be decoded are named and left out."""
    make_folder(folder / "masks")

    def copy(index: int) -> Copy:
        name = f"{index:06d}.jpg"
        with open_image(photos[index]) as image:
            exif, turn = image.getexif(), orientation(image)
            details, position = exif.get_ifd(ExifTags.IFD.Exif), read_position(exif)
            size = turned_size(image.size, turn)
            wide = has_panoramic_shape(*size)
            shrink = max(max(size) / (_COPY_SIZE * (1 + wide)), 1)
            small = max(round(size[0] / shrink), 1), max(round(size[1] / shrink), 1)
            rgba = decode(image, small, turn)
        kept = rgba[..., 3] > 127
        if wraps := wide and wraps_around(rgba[..., :3]):
            kept[-len(kept) // 4 :] = False  # The tripod or photographer moves with the camera.
        if mask := masks[index]:
            kept &= load_mask(mask, small, turn, upright=True)
        with writing(folder / name):
            # COLMAP chooses its keypoints before it reads the mask.
            Image.fromarray(rgba[..., :3] * kept[..., None]).save(folder / name, quality=95)
            Image.fromarray(kept).save(folder / "masks" / f"{name}.png")
        focal = exif_focal(details, size)
        lens = exif.get(ExifTags.Base.Model), str(details.get(ExifTags.Base.FocalLength)), focal
        return Copy(name, photos[index], mask, size, small, lens, focal, position, wraps, float(kept.mean()))

    return [found for found in read_each(copy, range(len(photos)), "Reading photos") if found]


def exif_focal(details: Mapping[int, Any], size: tuple[int, int]) -> float | None:
    """The focal length in lengths of the longer side, from the EXIF `details` of a photo of this size."""

    def number(tag: int) -> float:
        value = details.get(tag)
        return float(value) if isinstance(value, Real) and float(value) > 0 else 0

    tags = ExifTags.Base
    if film := number(tags.FocalLengthIn35mmFilm):
        # It is defined by the diagonal. Sensors are 3:2 or 4:3, and other shapes are cut from the latter.
        return film / (36 if abs(max(size) / min(size) - 1.5) < 0.05 else 34.6)
    millimetres = {3: 10, 4: 1, 5: 0.001}.get(details.get(tags.FocalPlaneResolutionUnit, 2), 25.4)
    # The resolution is that of the photo as it was taken, and this may be a smaller copy.
    taken = max(number(tags.ExifImageWidth), number(tags.ExifImageHeight)) or max(size)
    focal = number(tags.FocalLength) * number(tags.FocalPlaneXResolution) / millimetres / taken
    return focal if focal > 0.2 and 3 < number(tags.FocalLength) / focal < 60 else None  # The sensor's width, in mm.


def find_keypoints(copies: Sequence[Copy], folder: Path, database: Path) -> None:
    """Adds the lenses and SIFT keypoints of the copies in `folder` to a COLMAP database."""
    groups = defaultdict(list)
    for copy in copies:
        groups[copy.size, copy.lens].append(copy)
    done = 0
    with progress_bar("Finding keypoints", len(copies)) as report:
        for group in groups.values():
            panoramic = 2 * sum(copy.wraps_around for copy in group) > len(group)
            reader = pycolmap.ImageReaderOptions(existing_camera_id=_add_lens(group[0], panoramic, database))
            reader.mask_path = folder / "masks"
            options = pycolmap.FeatureExtractionOptions()
            options.sift.max_num_features = _KEYPOINTS * (1 + panoramic)
            side = max(group[0].copy_size) * median(copy.kept for copy in group) ** 0.5
            options.sift.first_octave = -1 if side < _DOUBLED_BELOW * (1 + panoramic) else 0
            for first in range(0, len(group), _BATCH):
                names = [copy.name for copy in group[first : first + _BATCH]]
                pycolmap.extract_features(database, folder, names, reader_options=reader, extraction_options=options)
                report(done := done + len(names))


def _add_lens(copy: Copy, panoramic: bool, database: Path) -> int:
    width, height = copy.copy_size
    focal = (copy.focal or 1) * max(width, height)
    lens = pycolmap.Camera(model="SIMPLE_RADIAL", width=width, height=height, params=[focal, width / 2, height / 2, 0])
    lens = spherical_lens(width, height) if panoramic else lens
    lens.has_prior_focal_length = panoramic or copy.focal is not None
    with pycolmap.Database.open(database) as opened:
        return opened.write_camera(lens)
