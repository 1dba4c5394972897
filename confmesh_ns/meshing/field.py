"""Which points are empty, as the training views' depth maps have it."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import apply_transposed, length, read_vector, subtract
from confmesh_ns.kernels.depths import MASKED, UNSEEN, DepthTable, signed_distance
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, ZERO, Array, f32
from confmesh_ns.kernels.view import read_view, to_camera
from confmesh_ns.kernels.visibility import Visibility, slots
from confmesh_ns.scene.camera import Camera

_OUTSIDE = 4
"""A point that no view sees is solid, unless it is masked in one view for every this many that it is hidden in."""
_STEP, _PARALLAX = f32(0.1), f32(0.05)
"""Views from one place agree on any depth, so they count as one. Another place is this far off in scene sizes, or else
as a share of the distance to the point. Larger ones drop more unchecked depth, and more of a slow capture."""


class DepthField(DepthTable):
    """A signed distance over all of space, from the training views' depth maps."""

    def __init__(
        self, cameras: Sequence[Camera], depths: Iterable[Tensor], device: torch.device, *, vote: bool
    ) -> None:
        """With `vote` the views are averaged. Without, any one of them can empty a point, as in the paper."""
        super().__init__(cameras, depths, device)
        self.vote = vote

    def __call__(self, points: Tensor, index: Visibility | None = None) -> tuple[Tensor, Tensor]:
        """Each point's value, which is positive where it is empty, and from how many places a surface is seen near it.

        The count is −1 for a point outside every view. An `index` that holds for these points spares making one.
        """
        values, support = points.new_empty(len(points)), points.new_empty(len(points), dtype=torch.int32)
        tables = self.views, self.depths, self.starts, *(index or Visibility(points, self.views)).tables
        _look_up(len(points), points.contiguous(), *tables, self.vote, values, support)
        return values, support


@Elementwise
def _look_up(
    n: int,
    points: Array,
    views: Array,
    depths: Array,
    starts: Array,
    order: Array,
    bounds: Array,
    seen_from: Array,
    vote: bool,
    values: Array,
    support: Array,
) -> None:
    i, (first, end) = order[n], slots(bounds, n)
    point, last_ray = read_vector(points, i), (ZERO, ZERO, ZERO)
    total, voters, most, close, hiding = ZERO, ZERO, UNSEEN, 0, 0
    for slot in range(first, end):
        k = seen_from[slot]
        view = read_view(views, k)
        distance, _, _ = signed_distance(view, depths, starts[k], point)
        most = max(most, distance)
        if distance > -ONE:
            total += min(distance, ONE)
            voters += ONE
        elif distance > UNSEEN:
            hiding += -_OUTSIDE if distance == MASKED else 1
        if abs(distance) < ONE:
            ray = apply_transposed(view.rotation, to_camera(view, point))
            if length(subtract(ray, last_ray)) > min(_STEP, _PARALLAX * length(ray)):
                close, last_ray = close + 1, ray
    if voters > ZERO:
        values[i] = total / voters if vote else min(most, ONE)
    else:
        values[i] = ONE if hiding < 0 else -ONE
    support[i] = close if most > UNSEEN else -1
