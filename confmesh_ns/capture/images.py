"""Image files as people bring them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from confmesh_ns.planning.limits import MAX_PHOTOS, MAX_PIXELS, require_at_most
from confmesh_ns.system.errors import InputError

pillow_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own is less than some phones take.

_SUFFIXES = {".jpg", ".jpeg", ".png", ".heic", ".heif", ".avif", ".tif", ".tiff", ".webp", ".bmp"}
_OTHER_FOLDERS = re.compile(r"[._@].*|(masks?|depths?)(_\d+)?|images_\d+|outputs", re.IGNORECASE)
_OUR_PICTURES = re.compile(r".*\.(ply|glb|obj|stl)\.(png|texture\.jpg)", re.IGNORECASE)
_Turn = Image.Transpose
# What makes a photo upright, by its EXIF orientation.
_TURNS = {
    2: _Turn.FLIP_LEFT_RIGHT, 3: _Turn.ROTATE_180, 4: _Turn.FLIP_TOP_BOTTOM, 5: _Turn.TRANSPOSE,
    6: _Turn.ROTATE_270, 7: _Turn.TRANSVERSE, 8: _Turn.ROTATE_90,
}  # fmt: skip


class UnreadableImage(InputError):
    """A file that cannot be decoded. Callers may skip such a photo."""

    pass


def list_images(folder: Path) -> list[Path]:
    """The image files in the folder and below it, with numbers in names in their numerical order."""
    found: list[Path] = []
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _OTHER_FOLDERS.fullmatch(name)]
        names = [name for name in names if not name.startswith(".") and not _OUR_PICTURES.fullmatch(name)]
        found += [path for name in names if (path := Path(place, name)).suffix.lower() in _SUFFIXES and path.is_file()]
        require_at_most(len(found), MAX_PHOTOS, f"the number of images so far in {folder}")
    return sorted(found, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(path).lower()), path))


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            require_at_most(image.width * image.height, MAX_PIXELS, f"the number of pixels in {path}")
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels.") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Each decoder has its own.
        raise UnreadableImage(f"{path} cannot be read as an image: {' '.join(str(error).split())}") from error


def orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied. Pillow turns a TIFF by itself."""
    found = image.getexif().get(ExifTags.Base.Orientation, 1)
    return found if found in _TURNS and image.format != "TIFF" else 1


def turned_size(size: tuple[int, int], turn: int) -> tuple[int, int]:
    """The width and height that an image of this `size` has after the EXIF orientation `turn`."""
    return (size[1], size[0]) if turn > 4 else size


def turned(image: Image.Image, turn: int, *, back: bool = False) -> Image.Image:
    turn = {6: 8, 8: 6}.get(turn, turn) if back else turn
    return image.transpose(_TURNS[turn]) if turn in _TURNS else image


def decode(image: Image.Image, size: tuple[int, int], turn: int = 1) -> np.ndarray:
    """The image as [H, W, 4] uint8 RGBA, after the EXIF orientation `turn` and resized to `size`, a width and height.

    No colour leaks from under transparent pixels.
    """
    size = turned_size(size, turn)
    reduced = image.draft("RGB", size)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image = image.resize(size, Image.Resampling.LANCZOS, box=reduced[1] if reduced else None)
    return np.array(turned(image, turn).convert("RGBA"))


def same_shape(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """Whether an image of one width and height could be a resized copy of the other."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= 2 * max(*a, *b)
