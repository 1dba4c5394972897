"""A pinhole camera: x right, y down, z forward, with pixel centres at half-integers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

NEAR = 0.045
"""Nothing closer to a camera is drawn. Like all lengths it is in the trained frame, whose unit is the scene's size."""


@dataclass(frozen=True)
class Camera:
    rotation: np.ndarray
    """3×3, world to camera."""
    translation: np.ndarray
    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    @property
    def centre(self) -> np.ndarray:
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
        return self.resized(max(round(self.width / factor), 2), max(round(self.height / factor), 2))

    def within(self, side: int) -> "Camera":
        """Shrunk, if need be, until neither side is longer."""
        return self.shrunk(max(self.width / side, self.height / side, 1))

    def rays(self, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32) -> torch.Tensor:
        """[3, H, W]: the ray (u, v, 1) through each pixel, in the camera frame."""
        u = (torch.arange(self.width, device=device, dtype=dtype) + 0.5 - self.cx) / self.fx
        v = (torch.arange(self.height, device=device, dtype=dtype) + 0.5 - self.cy) / self.fy
        return torch.stack(torch.broadcast_tensors(u[None], v[:, None], u.new_ones(())))

    def lift(self, depths: torch.Tensor) -> torch.Tensor:
        """[H, W, 3]: the world points of an [H, W] depth map."""
        local = (depths * self.rays(depths.device)).permute(1, 2, 0)
        return (local - local.new_tensor(self.translation)) @ local.new_tensor(self.rotation)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the points that fall in the image: their indices, [n, 2] image coordinates, and depths."""
        local = points @ self.rotation.T + self.translation
        ahead = np.flatnonzero(local[:, 2] > 0)
        depths = local[ahead, 2]
        pixels = local[ahead, :2] / depths[:, None] * (self.fx, self.fy) + (self.cx, self.cy)
        inside = ((pixels >= 0) & (pixels < (self.width, self.height))).all(axis=1)
        return ahead[inside], pixels[inside], depths[inside]

    def unproject(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """The world points at these image coordinates and depths."""
        rays = np.column_stack([(pixels - (self.cx, self.cy)) / (self.fx, self.fy), np.ones(len(pixels))])
        return (rays * depths[:, None] - self.translation) @ self.rotation


def usual_size(cameras: Sequence[Camera]) -> str:
    """The median width and height, for a message."""
    middle = sorted(cameras, key=lambda camera: camera.width * camera.height)[len(cameras) // 2]
    return f"{middle.width}×{middle.height}"
