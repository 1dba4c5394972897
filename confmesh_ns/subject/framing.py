"""Cutting the photos down to their subject, so that the pixels and Gaussians go to it."""

from dataclasses import replace

import numpy as np

from confmesh_ns.capture import Capture, Shot
from confmesh_ns.system.report import leave_out

_MARGIN = 0.1
"""Around the subject, as a share of its size in the photo. It shows the support, and parts that a rough mesh missed."""
_STEP = 16
"""Windows begin and end at multiples of this many pixels."""


def framed(capture: Capture, points: np.ndarray) -> Capture:
    """The capture with a window in each photo around the subject's [n, 3] `points`."""
    shots = [_framed(shot, points[:: len(points) // 5000 + 1]) for shot in capture.shots]
    kept = {shot.path for shot in shots if shot}
    leave_out([shot.path for shot in capture.shots if shot.path not in kept], "the subject is not in view")
    return replace(capture, shots=list(filter(None, shots)))


def _framed(shot: Shot, points: np.ndarray) -> Shot | None:
    pixels = shot.camera.project(points)[1]
    if len(pixels) < 0.02 * len(points):
        return None
    margin = _MARGIN * np.ptp(pixels, axis=0).max() + _STEP
    low = (_STEP * ((pixels.min(axis=0) - margin) // _STEP)).clip(0)
    high = np.minimum(_STEP * np.ceil((pixels.max(axis=0) + margin) / _STEP), (shot.camera.width, shot.camera.height))
    return shot.within(tuple(map(int, (*low, *high - low))))
