"""Between our cameras and nerfstudio's, which have y up and z backward and map camera to world."""

from collections.abc import Sequence

import numpy as np
import torch
from nerfstudio.cameras.cameras import Cameras, CameraType

from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.errors import InputError

_FLIP = np.array([1, -1, -1])


def to_nerfstudio(cameras: Sequence[Camera]) -> Cameras:
    """Our cameras as one batch of nerfstudio's."""
    poses = np.array([np.column_stack([camera.rotation.T * _FLIP, camera.centre]) for camera in cameras])
    lenses = {name: torch.tensor([float(getattr(c, name)) for c in cameras]) for name in ("fx", "fy", "cx", "cy")}
    sizes = {name: torch.tensor([getattr(c, name) for c in cameras]) for name in ("width", "height")}
    # `ns-export cameras` needs the metadata to exist.
    return Cameras(torch.from_numpy(poses).float(), **lenses, **sizes, metadata={})


def from_nerfstudio(camera: Cameras) -> Camera:
    """One of nerfstudio's cameras as ours. Raises an InputError unless it is a perspective view."""
    if int(camera.camera_type) != CameraType.PERSPECTIVE.value:
        raise InputError(f"only perspective views can be rendered, not {CameraType(int(camera.camera_type)).name}.")
    pose = camera.camera_to_worlds.reshape(-1, 4)[:3].double().numpy(force=True)
    rotation = (pose[:, :3] * _FLIP).T
    lens = float(camera.fx), float(camera.fy), float(camera.cx), float(camera.cy)
    return Camera(rotation, -rotation @ pose[:, 3], *lens, int(camera.width), int(camera.height))
