"""Which way is up, from how the cameras were held and moved, the ground under them, and the poses' own axes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from confmesh_ns.scene.camera import Camera

_ROLLS = {3: 180, 4: 180, 5: 90, 6: 90, 7: -90, 8: -90}
"""The degrees about its axis that make a camera upright, by its photo's EXIF orientation."""
_GROUND_SLOPE = np.radians(2.5)
"""How far from level flat ground usually is."""
_GRAVITY = np.radians(8)
"""Poses whose y or z is this close to our estimate are taken to have been levelled by better means."""
_HELD_LEVEL = 0.15
"""The sine of the roll that a hand-held camera stays within."""


class Up(NamedTuple):
    direction: np.ndarray
    error: float
    """How far off it may well be, in radians."""
    source: str


def estimate_up(cameras: Sequence[Camera], points: np.ndarray | None = None, turns: Sequence[int] = ()) -> Up:
    """`points` are [n, 3] sparse points. `turns` are the EXIF orientations that the cameras have yet to be given."""
    rolls = Rotation.from_rotvec([(0, 0, _ROLLS.get(turn, 0)) for turn in turns or [1]], degrees=True).as_matrix()
    axes = rolls @ np.array([camera.rotation for camera in cameras])
    centres = np.array([camera.centre for camera in cameras])
    up = _from_cameras(axes, centres)
    return up if points is None or len(points) < 50 else _with_ground(up, points, centres)


def with_gravity(up: Up, cameras: Sequence[Camera]) -> Up:
    """For poses that were given: their z or y axis, if that agrees with the estimate."""
    for name, axis in (("z", np.array([0.0, 0, 1])), ("y", np.array([0.0, 1, 0]))):
        level = np.median([abs(camera.rotation[0] @ axis) for camera in cameras]) < 0.01
        if angle_between(axis, up.direction) < max(_GRAVITY, 2 * up.error * level):
            return Up(axis, 0, f"the {name} axis of the poses, which agrees with {up.source}")
    return up


def levelling(up: np.ndarray) -> np.ndarray:
    """The smallest [3, 3] rotation that takes `up` to z."""
    return Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix()


def angle_between(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.arctan2(np.linalg.norm(np.cross(a, b)), a @ b))


def closest_point(origins: np.ndarray, directions: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """To the lines with these [n, 3] origins and unit directions, by least squares."""
    across, middle = np.eye(3) - directions[:, :, None] * directions[:, None], origins.mean(axis=0)
    matrix, pull = (np.average(each, 0, weights) for each in (across, (across @ (origins - middle)[..., None])[..., 0]))
    return middle + np.linalg.lstsq(matrix, pull, rcond=None)[0]


def skyward(rotations: np.ndarray) -> np.ndarray:
    """A direction within a right angle of up: cameras with these [n, 3, 3] rotations look level or down, seldom up."""
    return -(rotations[:, 1] + 0.5 * rotations[:, 2]).mean(axis=0)


def _from_cameras(axes: np.ndarray, centres: np.ndarray) -> Up:
    sideways, sky = axes[:, 0], skyward(axes)
    top, back = -axes[:, 1:].mean(axis=0)

    # People tilt a camera, but keep its sideways axis level. If it turns, those axes span the horizon.
    weights = 1 / (1 + (sideways @ unit(sky) / _HELD_LEVEL) ** 2)
    for _ in range(8):  # A few photos may be on their side, with nothing to say so.
        spreads, directions = _principal_axes(sideways, weights)
        weights = 1 / (1 + (sideways @ directions[0] / _HELD_LEVEL) ** 2) ** 2
    if spreads[1] > max(3 * spreads[0], 0.12):
        return Up(unit(directions[0] * (directions[0] @ sky)), spreads[0] / spreads[1], "the cameras' horizon")

    # With one heading, the cameras may still cover an area at one height, as a drone's do.
    spreads, (normal, _, line) = _principal_axes(centres - centres.mean(axis=0))
    if spreads[1] > max(6 * spreads[0], 0.1 * spreads[2]) and np.median(abs(sideways @ normal)) < _HELD_LEVEL:
        return Up(unit(normal * (normal @ sky)), max(spreads[0] / spreads[1], 0.01), "the plane of the cameras")

    # Along a line that the top of the photos points along, they look straight down.
    looks_down = abs(line @ unit(top)) > 0.9 and spreads[1] < 0.2 * spreads[2] or np.linalg.norm(top) < 0.3
    return Up(unit(back if looks_down else top), np.radians(25), "the cameras' tilt alone")


def _with_ground(up: Up, points: np.ndarray, centres: np.ndarray) -> Up:
    """The estimate, drawn towards the normal of the largest plane below the cameras that is about level by it."""
    rng = np.random.default_rng(0)
    points = points[rng.permutation(len(points))[:2000]]
    tolerance = 0.02 * np.median(np.linalg.norm(points[:, None] - centres[:: len(centres) // 200 + 1], axis=2).min(1))
    a, b, c = points[rng.integers(len(points), size=(3, 1000))]
    normals = unit(np.cross(b - a, c - a))
    normals *= np.sign(normals @ up.direction)[:, None]
    offsets, reach = (normals * a).sum(axis=1), 2 * np.hypot(up.error, _GROUND_SLOPE)
    possible = (normals @ up.direction > np.cos(reach)) & (normals @ centres.mean(axis=0) > offsets)
    inliers = (abs(normals @ points.T - offsets[:, None]) < tolerance) & possible[:, None]
    if (on_plane := inliers[inliers.sum(axis=1).argmax()]).mean() < 0.2:
        return up
    spreads, (normal, _, _) = _principal_axes(points[on_plane] - points[on_plane].mean(axis=0))
    # A slice through upright things also holds many points, but no more than the slices beside it.
    heights = (points - points[on_plane].mean(axis=0)) @ normal
    if (abs(heights) < 3 * tolerance).sum() > 2 * on_plane.sum() and spreads[1] < 20 * tolerance:
        return up
    share = up.error**2 / (up.error**2 + _GROUND_SLOPE**2)
    if share < 0.1:
        return up
    direction = unit(share * normal * np.sign(normal @ up.direction) + (1 - share) * up.direction)
    return Up(direction, np.sqrt(share) * _GROUND_SLOPE, f"{up.source.removesuffix(' alone')} and the ground")


def _principal_axes(vectors: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The root mean squares of [n, 3] vectors along their principal axes, in rising order, and those axes as rows."""
    moments, axes = np.linalg.eigh(np.average(vectors[:, :, None] * vectors[:, None], axis=0, weights=weights))
    return np.sqrt(moments.clip(0)), axes.T


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-300)
