"""The place that the photos are aimed at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from confmesh_ns.capture.up import closest_point, unit
from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.errors import InputError

_SPREAD = np.radians(8)
"""Photos whose directions differ by less are aimed at no one place."""
_AIMING = 0.7
"""The least share of the photos that must show the place."""


class Aim(NamedTuple):
    point: np.ndarray
    radius: float
    """A typical photo shows this far to each side of the point, along its longer side."""


def no_subject(cause: str) -> InputError:
    return InputError(f"the photos have no single subject: {cause}. Leave out --object, or give a crop box with it.")


def find_aim(cameras: Sequence[Camera]) -> Aim:
    """The point that is closest to the rays through the photos' middles. An InputError if most photos miss it."""
    centres = np.array([camera.centre for camera in cameras])
    rays = unit(np.array([c.unproject(np.array([[c.width, c.height]]) / 2, np.ones(1))[0] for c in cameras]) - centres)
    weights = np.ones(len(cameras))
    if np.linalg.eigvalsh(rays.T @ rays / len(rays))[-1] > np.cos(_SPREAD) ** 2:
        raise no_subject("they all look the same way")
    for _ in range(8):  # A few photos may be of something else.
        point = closest_point(centres, rays, weights)
        misses = np.linalg.norm(np.cross(point - centres, rays), axis=1)
        weights = 1 / (misses**2 + (2 * np.median(misses)) ** 2 + 1e-12)
    radii = [depth * max(c.width / c.fx, c.height / c.fy) / 2 for c in cameras for depth in c.project(point[None])[2]]
    if len(radii) < _AIMING * len(cameras):
        raise no_subject("no one place is in most of them")
    return Aim(point, float(np.median(radii)))
