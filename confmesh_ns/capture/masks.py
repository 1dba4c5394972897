"""Mask files. A photo says nothing where its mask is black."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from confmesh_ns.capture.images import open_image, orientation, same_shape, turned
from confmesh_ns.capture.listing import by_photo, list_images
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import say

_MOST_LABELS = 16
"""A mask that reaches white by way of more values than this has soft edges, and not labels."""


def find_masks(folder: Path, photos: Sequence[Path], *, whole: bool = True) -> list[Path | None]:
    """Each photo's mask file in `folder`/masks, or None.

    That of images/a/b.jpg is masks/a/b.png or masks/a/b.jpg.png, or else masks/mask.png. If `photos` are the `whole`
    capture's and no mask is named after any of them, that is an InputError.
    """
    masks = folder / "masks"
    if not (files := list_images(masks)):
        return [None] * len(photos)
    shared = next((path for path in files if path.parent == masks and path.stem.lower() == "mask"), None)
    found = [own or shared for own in by_photo(folder, "masks", photos)]
    if whole and not any(found):
        raise InputError(f"no file in {masks} is named after a photo, as {photos[0].stem}.png would be.")
    say(f"Using masks for {sum(mask is not None for mask in found)} of {len(photos)} photos.")
    return found


def load_mask(path: Path, size: tuple[int, int], photo_turn: int, *, upright: bool) -> np.ndarray:
    """[H, W] flags that are true where the photo counts.

    A mask is turned as its photo is used, unless its shape shows otherwise.
    """
    try:
        with open_image(path) as image:
            turn = orientation(image) if upright else 1
            flags = _kept(image)
    except InputError as error:  # Unlike a photo it is not skipped, or all that it hides would come back.
        raise InputError(f"the mask {error}") from error
    mask = turned(Image.fromarray(np.uint8(255) * flags), turn)
    if not same_shape(mask.size, size):
        mask = turned(mask, photo_turn, back=not upright)
    if not same_shape(mask.size, size):
        raise InputError(f"the mask {path} is {mask.width}×{mask.height}, which is not its photo's shape.")
    return np.asarray(mask.resize(size, Image.Resampling.BOX)) > 127


def _kept(image: Image.Image) -> np.ndarray:
    """A mask holds labels, of which only 0 is masked, or else shades, which are split at half."""
    if image.has_transparency_data and np.ptp(alpha := np.asarray(image.convert("RGBA").getchannel("A"))):
        return alpha > alpha.max() / 2
    values = np.asarray(image if image.mode in ("1", "L", "F") or image.mode[0] == "I" else image.convert("RGB"))
    values = values.max(axis=2) if values.ndim == 3 else values
    to_white = image.mode != "P" and values.max() in (255, 65_535) and len(np.unique(values[::4])) > _MOST_LABELS
    return values > (values.max() / 2 if to_white or image.format in ("JPEG", "MPO") or image.mode == "F" else 0)
