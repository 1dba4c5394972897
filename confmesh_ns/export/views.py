"""The photos' places as the record beside a mesh has them, and the view that a viewer opens on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from confmesh_ns.capture.up import unit
from confmesh_ns.scene.camera import Camera
from confmesh_ns.subject.aim import find_aim
from confmesh_ns.system.errors import InputError

_MOST_CAMERAS = 100
_MARGIN = 1.2
"""The opening view is this much wider than its photo, as a panel covers part of the page."""


class Opening(NamedTuple):
    position: list[float]
    target: list[float]
    """The point that the view turns around."""
    fov: float
    """In radians, from top to bottom."""


def opening_view(cameras: Sequence[Camera], points: np.ndarray) -> Opening:
    """From the place of a photo that shows the subject well, or else much of these [n, 3] points of the surface."""
    points = points[:: len(points) // 2000 + 1]
    try:
        target = find_aim(cameras).point
        offsets = target - np.array([camera.centre for camera in cameras])
        distances = np.linalg.norm(offsets, axis=1)
        centred = (unit(offsets) * [camera.rotation[2] for camera in cameras]).sum(axis=1)
        camera = cameras[int(np.argmax(centred + (distances >= np.quantile(distances, 0.7))))]
    except InputError:
        camera = max(cameras[:: len(cameras) // 50 + 1], key=lambda camera: len(camera.project(points)[0]))
        depths = camera.project(points)[2]
        target = camera.centre + camera.rotation[2] * (np.median(depths) if len(depths) else 1)
    return Opening(camera.centre.tolist(), target.tolist(), _field_of_view(camera, _MARGIN))


def recorded_cameras(cameras: Sequence[Camera]) -> list[list[float]]:
    """Of up to a hundred: the place, the wxyz turn from the camera's frame, the field of view and the aspect."""
    return [
        [
            *c.centre.tolist(),
            *Rotation.from_matrix(c.rotation.T).as_quat(scalar_first=True).round(5).tolist(),
            _field_of_view(c, 1),
            c.width / c.height,
        ]
        for c in cameras[:: -(-len(cameras) // _MOST_CAMERAS)]
    ]


def _field_of_view(camera: Camera, margin: float) -> float:
    return float(2 * np.arctan(margin * camera.height / 2 / camera.fy))
