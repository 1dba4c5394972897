"""Cutting space into cells of equal work, and finding the photos that see each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from confmesh_ns.capture.reading import MIN_PHOTOS
from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import with_progress

_MAX_POINTS = 100_000
"""The most sparse points that the cuts are based on. More balance the cells better, and take longer."""
_MIN_POINTS = 20
"""The fewest sparse points that a cell may have."""
_OVERLAP = 0.1
"""A block's margin, as a share of the extent of its cell's points. More gives better seams, and repeats more work."""
_MIN_SHARE = 0.05
"""A block trains on a photo if it holds this share of what the photo sees. Less adds views, and time."""
_GRID, _HIDDEN = 8, 1.6
"""A point is taken to be hidden if it is this many times as far as most in its part of the photo."""


@dataclass(frozen=True)
class Cell:
    """The cells fill all of space, so the outer ones are endless."""

    low: np.ndarray
    high: np.ndarray
    margin: float = 0

    def holds(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(((points >= self.low) & (points < self.high)).all(axis=1))

    def padded(self) -> "Cell":
        return Cell(self.low - self.margin, self.high + self.margin)

    def touches(self, other: "Cell") -> bool:
        return bool(((self.low <= other.high) & (other.low <= self.high)).all())


def partition(cameras: Sequence[Camera], points: np.ndarray, count: int) -> list[tuple[Cell, np.ndarray]]:
    """Each cell, and the indices of its photos."""
    points = points[:: len(points) // _MAX_POINTS + 1]
    seen = [_visible(camera, points) for camera in with_progress(cameras, "Cutting into blocks")]
    starts = np.cumsum([0, *map(len, seen)])
    # Each photo has one vote, shared among its points, so that rich texture does not pass for work.
    shares = np.concatenate([np.full(len(found), 1 / max(len(found), 1)) for found in seen])
    votes = csr_array((shares, np.concatenate(seen), starts), (len(cameras), len(points)))
    weights = votes.sum(axis=0)
    if (found := np.count_nonzero(weights)) < _MIN_POINTS * count:
        raise InputError(
            f"{count} blocks need {_MIN_POINTS * count} sparse points in view, and the poses have {found}."
        )
    blocks = []
    for cell in _split(Cell(np.full(3, -np.inf), np.full(3, np.inf)), points[weights > 0], weights[weights > 0], count):
        share = votes @ cell.padded().holds(points).astype(float)
        photos = np.flatnonzero(share >= _MIN_SHARE * share.max())
        if len(photos) < MIN_PHOTOS or not share.any():
            raise InputError(f"one of {count} blocks is seen by fewer than {MIN_PHOTOS} photos. Lower --blocks.")
        blocks.append((cell, photos))
    return blocks


def _visible(camera: Camera, points: np.ndarray) -> np.ndarray:
    indices, pixels, depths = camera.project(points)
    parts = (pixels * _GRID / (camera.width, camera.height)).astype(int) @ (1, _GRID)
    order = np.lexsort((depths, parts))
    first, end = (np.searchsorted(parts[order], parts, side) for side in ("left", "right"))
    return indices[depths < _HIDDEN * depths[order[first + (end - first) // 4]]]


def _split(cell: Cell, points: np.ndarray, weights: np.ndarray, count: int) -> list[Cell]:
    if not len(points):
        raise InputError("the sparse points are too bunched for that many blocks. Lower --blocks.")
    extents = np.subtract(*np.quantile(points, (0.9, 0.1), axis=0))
    if count == 1:
        return [Cell(cell.low, cell.high, _OVERLAP * float(extents.max()) / 0.8)]
    along = np.arange(3) == extents.argmax()
    places = points[:, along.argmax()]
    order = places.argsort()
    cut = places[order[np.searchsorted(weights[order].cumsum(), weights.sum() * (count // 2) / count)]]
    below = places < cut
    return [
        *_split(Cell(cell.low, np.where(along, cut, cell.high)), points[below], weights[below], count // 2),
        *_split(Cell(np.where(along, cut, cell.low), cell.high), points[~below], weights[~below], count - count // 2),
    ]
