"""The local contrast of the photos, kept only in the tiles that some face is compared in.

Each face has a few views, so memory follows the surface and not the number of photos.
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import Vector
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ONE, ZERO, Array, f32, i32, maths, u64
from confmesh_ns.kernels.quads import blend_quad
from confmesh_ns.kernels.view import View, read_view, to_camera, to_pixel, view_table
from confmesh_ns.remeshing.fans import read_triangle
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.originals import Originals
from confmesh_ns.scene.photo import Photo

_SHIFT = 4
_SIDE = 1 << _SHIFT
_MARGIN = f32(3)
"""In pixels: how far a face may move before it leaves its tiles."""
_GREY, UNIT = 128, 40
"""The byte that stands for no contrast, and the step from it that stands for one local standard deviation."""
_DETAIL, _WINDOW = 1.5, 2.5
"""In pixels: the blur that is taken away from a photo, and the one over which the rest is brought to one contrast.
Larger ones reach a surface that is further off, and place it less finely."""
_NOISE = 3
"""Contrast of fewer grey levels is not raised. More keeps plain paint smoother, and finds less in faint texture."""


class Tiles(NamedTuple):
    """The parts of the photos that refinement reads, as tables for kernels."""

    views: Array
    starts: Array
    """[photos + 1]: where each photo's tiles begin in `places`, row by row."""
    places: Array
    """Each tile's number among those that are kept. Number 0 is blank, and stands for all the others."""
    quads: Array
    """The kept tiles' pixels, each packed with its right, lower and diagonal neighbours."""


def load_tiles(originals: Originals, cameras: list[Camera], vertices: Tensor, faces: Tensor, chosen: Tensor) -> Tiles:
    """Reads the tiles that the faces need from their [F, VIEWS] `chosen` photos, at the size of `cameras`."""
    device = vertices.device
    grids = [(-(-camera.height // _SIDE), -(-camera.width // _SIDE)) for camera in cameras]
    bounds = np.cumsum([0, *(rows * columns for rows, columns in grids)])
    views, starts = view_table(cameras, device), torch.from_numpy(bounds).to(device)
    needed = torch.zeros(bounds[-1], dtype=torch.int32, device=device)
    _mark(len(faces), vertices, faces, chosen, views, starts, needed)
    places = needed.cumsum(dim=0, dtype=torch.int32) * needed
    quads = torch.empty((int(needed.sum()) + 1) * _SIDE**2, dtype=torch.int32, device=device)
    quads[: _SIDE**2].view(torch.uint8).fill_(_GREY)
    used = {k: camera for k, camera in enumerate(cameras) if needed[bounds[k] : bounds[k + 1]].any()}
    for k, contrast in originals.each(used, _local_contrast):
        own = places[bounds[k] : bounds[k + 1]]
        _pack(len(own), torch.from_numpy(contrast).to(device), grids[k][1], own, quads)
    return Tiles(views, starts, places, quads)


def _local_contrast(photo: Photo) -> np.ndarray:
    """The photo's [H, W] uint8 local contrast, in which exposure, vignette and broad reflections drop out."""
    grey = cv2.cvtColor(photo.pixels.numpy(), cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey -= cv2.GaussianBlur(grey, (0, 0), _DETAIL)
    spread = cv2.sqrt(cv2.GaussianBlur(grey * grey, (0, 0), _WINDOW) + _NOISE**2)
    contrast: np.ndarray = cv2.divide(grey, spread, scale=UNIT)
    if photo.valid is not None:
        contrast *= photo.valid[..., 0].numpy()
    return cv2.add(contrast, _GREY, dtype=cv2.CV_8U)  # type: ignore[call-overload]


@maths
def _columns(view: View) -> int:
    return i32(i32(view.width + f32(_SIDE - 1)) >> i32(_SHIFT))


@maths
def sample(places: Array, quads: Array, view: View, start: int, x: float, y: float) -> Vector:
    """A photo's contrast at these image coordinates, and its derivatives in x and y."""
    x = min(x - HALF, view.width - ONE) if x > HALF else ZERO
    y = min(y - HALF, view.height - ONE) if y > HALF else ZERO
    left, top = i32(x), i32(y)
    tile = places[u64(start + i32(i32(top >> _SHIFT) * _columns(view) + i32(left >> _SHIFT)))]
    within = i32(i32(i32(top & (_SIDE - 1)) << _SHIFT) | i32(left & (_SIDE - 1)))
    return blend_quad(quads[u64(tile) * u64(_SIDE**2) + u64(within)], x - f32(left), y - f32(top))


@Elementwise
def _mark(i: int, vertices: Array, faces: Array, chosen: Array, views: Array, starts: Array, needed: Array) -> None:
    a, b, c = read_triangle(vertices, faces, i)
    for slot in range(chosen.shape[1]):
        k = chosen[i, slot]
        if k >= 0:
            view = read_view(views, k)
            xa, ya = to_pixel(view, to_camera(view, a))
            xb, yb = to_pixel(view, to_camera(view, b))
            xc, yc = to_pixel(view, to_camera(view, c))
            left, right = _tile_span(xa, xb, xc, view.width)
            top, bottom = _tile_span(ya, yb, yc, view.height)
            for row in range(top, bottom):
                for column in range(left, right):
                    needed[starts[k] + row * _columns(view) + column] = 1


@maths
def _tile_span(a: float, b: float, c: float, size: float) -> tuple[int, int]:
    low, high = min(min(a, b), c) - _MARGIN, max(max(a, b), c) + _MARGIN
    low, high = min(low, size) if low > ZERO else ZERO, min(high, size - ONE) if high > ZERO else ZERO
    return int(low) >> _SHIFT, (int(high) >> _SHIFT) + 1


@Elementwise
def _pack(i: int, image: Array, columns: int, places: Array, quads: Array) -> None:
    if places[i]:
        height, width = image.shape
        for y in range(_SIDE):
            top = min(i // columns * _SIDE + y, height - 1)
            bottom = min(top + 1, height - 1)
            for x in range(_SIDE):
                left = min(i % columns * _SIDE + x, width - 1)
                right = min(left + 1, width - 1)
                upper = i32(image[top, left]) | i32(image[top, right]) << 8
                lower = i32(image[bottom, left]) | i32(image[bottom, right]) << 8
                quads[(places[i] * _SIDE + y) * _SIDE + x] = i32(upper | lower << 16)
