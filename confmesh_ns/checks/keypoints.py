"""Keypoints in small copies of the photos. They are quick to find, where those for finding poses must be thorough."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.capture import Shot
from confmesh_ns.capture.pixels import decode_as_posed

_CONTRAST = 0.015
"""Under half of SIFT's usual threshold, so that plain rooms have keypoints too."""


class Keypoints(NamedTuple):
    pixels: np.ndarray
    """[n, 2], in the coordinates of the photo's lens."""
    descriptors: Tensor
    """[n, 128] unit vectors, in half precision."""
    colours: np.ndarray
    """[n, 3], uint8."""


def find_keypoints(shot: Shot, size: int = 720, count: int = 1000) -> Keypoints:
    """At most `count`, in a copy with up to `size` pixels a side. More of either measure finer, and take longer."""
    small = shot.camera.within(size)
    rgba, kept = decode_as_posed(shot, (small.width, small.height))
    kept = kept & (rgba[..., 3] > 127)
    sift = cv2.SIFT.create(count, contrastThreshold=_CONTRAST, enable_precise_upscale=True)
    found, descriptors = sift.detectAndCompute(cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY), kept.view(np.uint8))
    pixels = np.array([keypoint.pt for keypoint in found]).reshape(-1, 2) + 0.5
    columns, rows = pixels.astype(int).T
    # The square root makes distances between these histograms more telling (RootSIFT).
    roots = F.normalize(torch.as_tensor(descriptors if found else np.empty((0, 128))).sqrt(), dim=1)
    scale = shot.lens.width / small.width, shot.lens.height / small.height
    return Keypoints(pixels * scale, roots.half(), rgba[rows, columns, :3])
