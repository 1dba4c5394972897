"""The trained frame: centred on the cameras, z up, and with the scene's size as its unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from confmesh_ns.capture.capture import Capture
from confmesh_ns.scene.camera import Camera


@dataclass(frozen=True)
class Frame:
    """trained = scale · rotation · (input − origin), all in float64."""

    rotation: np.ndarray
    origin: np.ndarray
    scale: float

    @staticmethod
    def around(capture: Capture) -> "Frame":
        """The trained frame for a capture."""
        cameras = [shot.camera for shot in capture.shots]
        centres = np.array([camera.centre for camera in cameras])
        origin = centres.mean(axis=0)
        size = 1.1 * np.linalg.norm(centres - origin, axis=1).max()
        # On a long walk or a survey the cameras spread far wider than they see, and the near plane must stay near.
        sample = capture.points[:: max(len(capture.points) // 5000, 1)]
        nearest = [np.quantile(depths, 0.1) for camera in cameras if len(depths := camera.project(sample)[2])]
        if nearest:
            size = min(size, 3 * np.median(nearest))
        return Frame(Rotation.align_vectors([[0, 0, 1]], [_mean_up(cameras)])[0].as_matrix(), origin, 1 / float(size))

    def from_input(self, points: np.ndarray) -> np.ndarray:
        """[n, 3] points, from the frame of the input's poses to this one."""
        return self.scale * (points - self.origin) @ self.rotation.T

    def to_input(self, points: np.ndarray) -> np.ndarray:
        """[n, 3] points, from this frame to that of the input's poses, as float64."""
        return points.astype(np.float64) @ self.rotation / self.scale + self.origin

    def camera_from_input(self, camera: Camera) -> Camera:
        """A camera, from the frame of the input's poses to this one."""
        rotation = camera.rotation @ self.rotation.T
        return replace(camera, rotation=rotation, translation=-rotation @ self.from_input(camera.centre))


def upward(cameras: Sequence[Camera]) -> np.ndarray:
    """A closer guess at up than the trained frame needs: people tilt a camera, but keep its sideways axis level."""
    sideways, down, ahead = np.array([camera.rotation for camera in cameras]).transpose(1, 0, 2)
    from_above = np.linalg.norm(ahead.mean(axis=0)) > max(np.linalg.norm(down.mean(axis=0)) + 0.1, 0.9)
    guess = -ahead.mean(axis=0) if from_above else _mean_up(cameras)
    up = np.linalg.solve(sideways.T @ sideways / len(cameras) + 0.01 * np.eye(3), guess)
    return up / np.linalg.norm(up)


def _mean_up(cameras: Sequence[Camera]) -> np.ndarray:
    up = -np.mean([camera.rotation[1] for camera in cameras], axis=0)
    if np.linalg.norm(up) < 0.3:  # The photos share no up, as from a drone that looks straight down.
        return -np.mean([camera.rotation[2] for camera in cameras], axis=0) - 1e-3 * cameras[0].rotation[1]
    return up
