"""A pinhole camera: x right, y down, z forward, with pixel centres at half-integers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

NEAR = 0.045
"""Nothing closer to a camera is drawn. Like all lengths it is in the trained frame, whose unit is the scene's size."""


@dataclass(frozen=True)
class Camera:
    """A world point p lies at rotation · p + translation in the camera's frame."""

    rotation: np.ndarray
    """[3, 3]"""
    translation: np.ndarray
    """[3]"""
    fx: float
    """The focal lengths, the principal point and the size are all in pixels."""
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    @property
    def centre(self) -> np.ndarray:
        """[3]: the camera's place in the world."""
        return -self.rotation.T @ self.translation

    def has_pose_of(self, other: "Camera") -> bool:
        return np.allclose(self.centre, other.centre, atol=1e-4) and np.allclose(
            self.rotation, other.rotation, atol=1e-4
        )

    def resized(self, width: int, height: int) -> "Camera":
        """The same view on another pixel grid. Each axis follows its own ratio."""
        x, y = width / self.width, height / self.height
        return replace(self, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y, width=width, height=height)

    def shrunk(self, factor: float) -> "Camera":
        """The same view with its width and height divided by `factor`, and rounded."""
        return self.resized(max(round(self.width / factor), 2), max(round(self.height / factor), 2))

    def within(self, side: int) -> "Camera":
        """The same view, shrunk if need be until neither side has more than `side` pixels."""
        return self.shrunk(max(self.width / side, self.height / side, 1))

    def rays(self, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32) -> Tensor:
        """[3, H, W]: the ray (u, v, 1) through each pixel, in the camera frame."""
        u = (torch.arange(self.width, device=device, dtype=dtype) + 0.5 - self.cx) / self.fx
        v = (torch.arange(self.height, device=device, dtype=dtype) + 0.5 - self.cy) / self.fy
        return torch.stack(torch.broadcast_tensors(u[None], v[:, None], u.new_ones(())))

    def to_camera(self, points: Tensor) -> Tensor:
        """[..., 3] points from the world to the camera frame."""
        return points @ points.new_tensor(self.rotation).T + points.new_tensor(self.translation)

    def to_world(self, points: Tensor) -> Tensor:
        """[..., 3] points from the camera frame to the world."""
        return (points - points.new_tensor(self.translation)) @ points.new_tensor(self.rotation)

    def to_pixels(self, points: Tensor) -> Tensor:
        """The [..., 2] image coordinates of [..., 3] points in the camera frame. kernels/view.py has it for kernels."""
        slopes = points[..., :2] / points[..., 2:]
        return slopes * slopes.new_tensor([self.fx, self.fy]) + slopes.new_tensor([self.cx, self.cy])

    def lift(self, depths: Tensor) -> Tensor:
        """[H, W, 3]: the world points of an [H, W] depth map."""
        return self.to_world((depths * self.rays(depths.device)).permute(1, 2, 0))

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the [n, 3] world points that fall in the image: their indices, [k, 2] image coordinates, and depths."""
        local = self.to_camera(torch.tensor(points, dtype=torch.float64))
        pixels, depths = self.to_pixels(local).numpy(), local[:, 2].numpy()
        seen = np.flatnonzero((depths > 0) & ((pixels >= 0) & (pixels < (self.width, self.height))).all(axis=1))
        return seen, pixels[seen], depths[seen]

    def unproject(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """The [n, 3] world points at these [n, 2] image coordinates and [n] depths."""
        rays = np.column_stack([(pixels - (self.cx, self.cy)) / (self.fx, self.fy), np.ones(len(pixels))])
        return self.to_world(torch.from_numpy(rays * depths[:, None])).numpy()


def usual_size(cameras: Sequence[Camera]) -> str:
    """The median width and height, for a message."""
    middle = sorted(cameras, key=lambda camera: camera.width * camera.height)[len(cameras) // 2]
    return f"{middle.width}×{middle.height}"
