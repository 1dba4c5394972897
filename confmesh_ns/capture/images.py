"""Image files as people bring them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from confmesh_ns.capture.colour import image_in_srgb
from confmesh_ns.planning.limits import MAX_PIXELS, require_at_most
from confmesh_ns.system.errors import InputError

pillow_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own is less than some phones take.

_Turn = Image.Transpose
# What makes a photo upright, by its EXIF orientation.
_TURNS = {
    2: _Turn.FLIP_LEFT_RIGHT, 3: _Turn.ROTATE_180, 4: _Turn.FLIP_TOP_BOTTOM, 5: _Turn.TRANSPOSE,
    6: _Turn.ROTATE_270, 7: _Turn.TRANSVERSE, 8: _Turn.ROTATE_90,
}  # fmt: skip


class UnreadableImage(InputError):
    """A file that cannot be decoded. Callers may skip such a photo."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path or Path()


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            require_at_most(image.width * image.height, MAX_PIXELS, f"the number of pixels in {path}")
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels.") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Each decoder has its own.
        raise UnreadableImage(f"{path} cannot be read as an image: {' '.join(str(error).split())}", path) from error


def orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied. Pillow turns a TIFF by itself."""
    found = image.getexif().get(ExifTags.Base.Orientation, 1)
    return found if found in _TURNS and image.format != "TIFF" else 1


def turned_size(size: tuple[int, int], turn: int) -> tuple[int, int]:
    """The width and height that an image of this `size` has after the EXIF orientation `turn`."""
    return (size[1], size[0]) if turn > 4 else size


def turned_pixel(place: np.ndarray, size: tuple[int, int], turn: int) -> np.ndarray:
    """Where the x and y of a `place` in an image of this `size` lie after the EXIF orientation `turn`."""
    place = np.where((turn in (2, 3, 7, 8), turn in (3, 4, 6, 7)), size - place, place)
    return place[::-1] if turn > 4 else place


def turned(image: Image.Image, turn: int, *, back: bool = False) -> Image.Image:
    turn = {6: 8, 8: 6}.get(turn, turn) if back else turn
    return image.transpose(_TURNS[turn]) if turn in _TURNS else image


def decode(image: Image.Image, size: tuple[int, int], turn: int = 1) -> np.ndarray:
    """The image as [H, W, 4] uint8 sRGB and alpha, after the EXIF orientation `turn` and resized to `size`.

    That is a width and a height. No colour leaks from under transparent pixels.
    """
    size = turned_size(size, turn)
    reduced, tags = image.draft("RGB", size), image.info
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode == "F":  # It would also take floats to be in 0..255.
        values = np.nan_to_num(np.asarray(image))
        image = Image.fromarray((values * (255 if np.median(values) <= 1 else 1)).clip(0, 255).round().astype(np.uint8))
    image = image.convert("RGBA" if image.has_transparency_data else "CMYK" if image.mode == "CMYK" else "RGB")
    image = image.resize(size, Image.Resampling.LANCZOS, box=reduced[1] if reduced else None)
    return np.array(turned(image_in_srgb(image, tags), turn).convert("RGBA"))


def same_shape(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """Whether an image of one width and height could be a resized copy of the other."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= 2 * max(*a, *b)


def photo_size(path: Path) -> tuple[int, int]:
    """The stored width and height. A photo that is missing has a stand-in, as it is about to be named and dropped."""
    if not path.is_file():
        return 1, 1
    with open_image(path) as image:
        return image.size
