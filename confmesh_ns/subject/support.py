"""The table, floor or wall that a subject stands or hangs on."""

from typing import NamedTuple

import numpy as np

from confmesh_ns.capture.up import unit
from confmesh_ns.subject.aim import Aim

_SAMPLES, _TRIALS = 4000, 600
_THICKNESS = 0.015
"""As a share of the aim's radius: how far a point of a plane may lie from it."""
_FACING = 0.85
"""The least cosine between a plane's normal and the surface's own."""
_IN_FRONT = 0.75
"""The share of the cameras that must be in front of a support. The sides of a pedestal have fewer."""
_LEAST_AREA = 0.12
"""In squares of the aim's radius. Smaller flat parts belong to the subject."""
_CLEAR = 0.97
"""The cut lies above this share of the support's own bumps."""


class Support(NamedTuple):
    normal: np.ndarray
    level: float
    """Along the normal: the height that is just clear of it."""


def find_support(points: np.ndarray, areas: np.ndarray, aim: Aim, cameras: np.ndarray) -> Support | None:
    """The largest plane near the aim that both it and the [n, 3] `cameras` are in front of.

    `points` are the centres of faces, and `areas` their [F, 3] normals at the length of their areas.
    """
    sizes = np.linalg.norm(areas, axis=1) * (np.linalg.norm(points - aim.point, axis=1) < aim.radius)
    if not sizes.any():
        return None
    rng, thickness = np.random.default_rng(0), _THICKNESS * aim.radius
    chosen = rng.choice(len(points), _SAMPLES, p=sizes / sizes.sum())
    points, normals = points[chosen], unit(areas[chosen])

    def on_planes(directions: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return (abs(directions @ points.T - levels[:, None]) < thickness) & (directions @ normals.T > _FACING)

    directions = normals[:_TRIALS]
    levels = (directions * points[:_TRIALS]).sum(axis=1)
    for _ in range(4):  # One face's normal is rough, so each plane is fitted again to the points that it has.
        weights = on_planes(directions, levels) + 1e-9
        means = weights @ points / weights.sum(axis=1, keepdims=True)
        moments = weights @ (points[:, :, None] * points[:, None]).reshape(-1, 9) / weights.sum(axis=1, keepdims=True)
        fitted = np.linalg.eigh(moments.reshape(-1, 3, 3) - means[:, :, None] * means[:, None])[1][..., 0]
        directions = fitted * np.sign((fitted * directions).sum(axis=1, keepdims=True))
        levels = (directions * means).sum(axis=1)
    in_front = (directions @ cameras.T > levels[:, None]).mean(axis=1) >= _IN_FRONT
    members = on_planes(directions, levels) & (in_front & (directions @ aim.point > levels - 3 * thickness))[:, None]
    best = members.sum(axis=1).argmax()
    if members[best].mean() * sizes.sum() < _LEAST_AREA * aim.radius**2:
        return None
    return Support(directions[best], np.quantile(points[members[best]] @ directions[best], _CLEAR) + thickness / 4)
