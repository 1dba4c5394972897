"""Whether depth maps agree with the photos, and in what unit."""

from dataclasses import replace

import numpy as np

from confmesh_ns.capture import Capture, Shot
from confmesh_ns.capture.depth import load_depth
from confmesh_ns.capture.pixels import read_each
from confmesh_ns.system.report import current_report, leave_out

_TOLERANCE = 0.04
"""The share by which a sensor's depth may differ from a sparse point's."""
_AGREEING = 0.3
"""The least share of the points in view that must agree with the maps. Others are hidden behind something."""
_FEWEST_POINTS = 30


def with_fitting_depth(capture: Capture) -> Capture:
    """The capture with its depth maps scaled to its sparse points, and without those that no one scale makes fit."""
    sensed = [shot for shot in capture.shots if shot.depth]
    if not sensed:
        return capture
    points = capture.points[:: len(capture.points) // 20_000 + 1]
    found = read_each(lambda shot: _log_ratios(shot, points), sensed, "Checking depth", "damaged, or of another shape")
    ratios = {shot.path: each for shot, each in zip(sensed, found) if each is not None}
    usual, share = _mode(np.concatenate([[], *ratios.values()]))

    def fitted(shot: Shot) -> Shot:
        if shot.depth is None or (own := ratios.get(shot.path)) is None:
            return replace(shot, depth=None)
        fits = len(own) < _FEWEST_POINTS or (abs(own - usual) < _TOLERANCE).mean() > share / 4
        return replace(
            shot, depth=shot.depth._replace(scale=float(np.exp(usual))) if fits and share > _AGREEING else None
        )

    shots = list(map(fitted, capture.shots))
    misfits = [old.depth.path for old, new in zip(capture.shots, shots) if old.depth and not new.depth]
    leave_out(misfits, "the depth is not where the photos show a surface")
    current_report().depth_maps_used = len(sensed) - len(misfits)
    return replace(capture, shots=shots)


def _log_ratios(shot: Shot, points: np.ndarray) -> np.ndarray:
    """Of each point's depth to the map's, for the points in view where the map has one."""
    sensed = load_depth(shot)[0].numpy()
    _, pixels, depths = shot.camera.resized(*sensed.shape[::-1]).project(points)
    sensed = sensed[*pixels.astype(int).T[::-1]]
    return np.log(depths[sensed > 0] / sensed[sensed > 0])


def _mode(values: np.ndarray) -> tuple[float, float]:
    """The value that most others are within the tolerance of, and their share."""
    if len(values := np.sort(values)) < _FEWEST_POINTS:
        return 0, 0
    counts = np.searchsorted(values, values + 2 * _TOLERANCE) - np.arange(len(values))
    start = counts.argmax()
    return float(np.median(values[start : start + counts[start]])), counts[start] / len(values)
