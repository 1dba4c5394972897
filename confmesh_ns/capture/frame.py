"""The trained frame: centred on the cameras, z up, and with the scene's size as its unit."""

from dataclasses import dataclass, replace

import numpy as np

from confmesh_ns.capture.capture import Capture, Shot
from confmesh_ns.capture.up import estimate_up, levelling
from confmesh_ns.capture.world import World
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
        cameras = capture.cameras
        centres = np.array([camera.centre for camera in cameras])
        origin = centres.mean(axis=0)
        size = 1.1 * np.linalg.norm(centres - origin, axis=1).max()
        # On a long walk or a survey the cameras spread far wider than they see, and the near plane must stay near.
        sample = capture.points[:: max(len(capture.points) // 5000, 1)]
        nearest = [np.quantile(depths, 0.1) for camera in cameras if len(depths := camera.project(sample)[2])]
        if nearest:
            size = min(size, 3 * np.median(nearest))
        return Frame(levelling(np.array(capture.world.up or estimate_up(cameras).direction)), origin, 1 / float(size))

    def from_input(self, points: np.ndarray) -> np.ndarray:
        """[n, 3] points, from the frame of the input's poses to this one."""
        return self.scale * (points - self.origin) @ self.rotation.T

    def to_input(self, points: np.ndarray) -> np.ndarray:
        """[n, 3] points, from this frame to that of the input's poses, as float64."""
        return points.astype(np.float64) @ self.rotation / self.scale + self.origin

    def inverse(self) -> "Frame":
        """The frame whose input is this one, and that leads back."""
        return Frame(self.rotation.T, self.from_input(np.zeros(3)), 1 / self.scale)

    def then(self, later: "Frame") -> "Frame":
        """This change of frame followed by a `later` one."""
        return Frame(later.rotation @ self.rotation, self.to_input(later.origin), self.scale * later.scale)

    def camera_from_input(self, camera: Camera) -> Camera:
        """A camera, from the frame of the input's poses to this one."""
        rotation = camera.rotation @ self.rotation.T
        return replace(camera, rotation=rotation, translation=-rotation @ self.from_input(camera.centre))

    def shot_from_input(self, shot: Shot) -> Shot:
        camera, depth = self.camera_from_input(shot.camera), shot.depth
        return replace(shot, camera=camera, depth=depth and depth._replace(scale=depth.scale * self.scale))

    def capture_from_input(self, capture: Capture, world: World) -> Capture:
        """The capture in this frame, which is the given `world`."""
        shots = list(map(self.shot_from_input, capture.shots))
        return replace(capture, shots=shots, points=self.from_input(capture.points), world=world)
