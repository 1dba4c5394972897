"""The training cameras and the frame, kept in each checkpoint so that exporting needs nothing else."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.up import estimate_up, with_gravity
from confmesh_ns.capture.world import World
from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.errors import InputError


@dataclass(frozen=True)
class Survey:
    """The training cameras, in the trained frame and at the training size, and the way back to the input's frame."""

    cameras: list[Camera]
    frame: Frame
    world: World = World()
    """That of the input's poses."""
    faces: tuple[int, ...] = ()
    """The indices of the cameras that are further faces of the panorama before them."""

    @property
    def photo_numbers(self) -> list[int]:
        """Each camera's photo, counted from 0."""
        return (np.isin(np.arange(len(self.cameras)), self.faces, invert=True).cumsum() - 1).tolist()

    @property
    def up(self) -> np.ndarray:
        """A unit vector in the input's frame. Runs of version 0.1.0 stored none."""
        if self.world.up:
            return np.array(self.world.up)
        cameras = list(map(self.frame.inverse().camera_from_input, self.cameras))
        return with_gravity(estimate_up(cameras), cameras).direction

    def to_state(self) -> dict[str, Any]:
        """The survey as plain lists and numbers, which `torch.load` accepts with `weights_only`."""

        def plain(item: Camera | Frame) -> dict[str, Any]:
            return {name: np.asarray(value).tolist() for name, value in asdict(item).items()}

        cameras = [plain(camera) for camera in self.cameras]
        return {"cameras": cameras, "frame": plain(self.frame), "faces": self.faces} | asdict(self.world)

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Survey":
        def arrays(item: dict[str, Any]) -> dict[str, Any]:
            return {name: np.array(value) if isinstance(value, list) else value for name, value in item.items()}

        cameras = [Camera(**arrays(camera)) for camera in state["cameras"]]
        return Survey(cameras, Frame(**arrays(state["frame"])), World.from_state(state), state.get("faces", ()))

    def require_same_poses(self, trained: "Survey") -> None:
        """Raises an InputError unless the cameras are the `trained` ones, as Gaussians fit only their own capture."""
        ours, theirs = self.cameras, trained.cameras
        if len(ours) != len(theirs) or not all(map(Camera.has_pose_of, ours, theirs)):
            raise InputError("the checkpoint was trained on other photos or poses than the data now has.")
