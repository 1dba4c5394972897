"""The training cameras and the frame, kept in each checkpoint so that exporting needs nothing else."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from confmesh_ns.capture.capture import Capture
from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.up import estimate_up, with_gravity
from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.errors import InputError


@dataclass(frozen=True)
class Survey:
    """The training cameras, in the trained frame and at the training size, and the way back to the input's frame."""

    cameras: list[Camera]
    frame: Frame
    gps_origin: tuple[float, float, float] | None = None
    estimated_up: tuple[float, float, float] | None = None
    """In the input's frame. Runs of version 0.1.0 have none."""

    @staticmethod
    def of(cameras: list[Camera], capture: Capture, frame: Frame) -> "Survey":
        return Survey(cameras, frame, capture.gps_origin, None if capture.up is None else tuple(capture.up.tolist()))

    @property
    def up(self) -> np.ndarray:
        """A unit vector in the input's frame."""
        if self.estimated_up or self.gps_origin:
            return np.array(self.estimated_up or (0.0, 0, 1))
        cameras = list(map(self.frame.inverse().camera_from_input, self.cameras))
        return with_gravity(estimate_up(cameras), cameras).direction

    def to_state(self) -> dict[str, Any]:
        """The survey as plain lists and numbers, which `torch.load` accepts with `weights_only`."""

        def plain(item: Camera | Frame) -> dict[str, Any]:
            return {name: np.asarray(value).tolist() for name, value in asdict(item).items()}

        cameras = [plain(camera) for camera in self.cameras]
        return {"cameras": cameras, "frame": plain(self.frame), "gps_origin": self.gps_origin, "up": self.estimated_up}

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Survey":
        def arrays(item: dict[str, Any]) -> dict[str, Any]:
            return {name: np.array(value) if isinstance(value, list) else value for name, value in item.items()}

        cameras = [Camera(**arrays(camera)) for camera in state["cameras"]]
        return Survey(cameras, Frame(**arrays(state["frame"])), state.get("gps_origin"), state.get("up"))

    def require_same_poses(self, trained: "Survey") -> None:
        """Raises an InputError unless the cameras are the `trained` ones, as Gaussians fit only their own capture."""
        ours, theirs = self.cameras, trained.cameras
        if len(ours) != len(theirs) or not all(map(Camera.has_pose_of, ours, theirs)):
            raise InputError("the checkpoint was trained on other photos or poses than the data now has.")
