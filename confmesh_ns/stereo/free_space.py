"""The space that stereo has seen through. A guess there would hide the true surface, and may never be cleared."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.kernels.algebra import read_vector
from confmesh_ns.kernels.depths import DepthTable, signed_distance
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import Array, f32
from confmesh_ns.kernels.view import read_view
from confmesh_ns.kernels.visibility import Visibility, slots
from confmesh_ns.stereo.depth_maps import DepthMap

_MARGIN = f32(0.5)
"""In bands. A point that is no further than this from a photo's depth lies on its surface."""


class FreeSpace(DepthTable):
    """Stereo's depth maps, as evidence of where nothing is."""

    def __init__(self, maps: Sequence[DepthMap]) -> None:
        depths = (_nearest_around(depth_map.depths()) for depth_map in maps)
        super().__init__([depth_map.grid for depth_map in maps], depths, maps[0].planes.device)

    def holds(self, points: Tensor) -> Tensor:
        """Whether more photos see through each point than see a surface at it."""
        balance = points.new_empty(len(points), dtype=torch.int32)
        _weigh(
            len(points),
            points.contiguous(),
            self.views,
            self.depths,
            self.starts,
            *Visibility(points, self.views).tables,
            balance,
        )
        return balance > 0


def _nearest_around(depths: Tensor) -> Tensor:
    """Each node's least depth among its neighbours, so that thin parts keep their place, or −1 where unknown."""
    nearest = -F.max_pool2d(-depths.where(depths > 0, torch.inf)[None], 3, 1, 1)[0]
    return nearest.where(depths > 0, -1)


@Elementwise
def _weigh(
    n: int,
    points: Array,
    views: Array,
    depths: Array,
    starts: Array,
    order: Array,
    bounds: Array,
    seen_from: Array,
    balance: Array,
) -> None:
    point, total = read_vector(points, order[n]), 0
    first, end = slots(bounds, n)
    for slot in range(first, end):
        k = seen_from[slot]
        distance, _, _ = signed_distance(read_view(views, k), depths, starts[k], point)
        if distance > -_MARGIN:
            total += 1 if distance > _MARGIN else -1
    balance[order[n]] = total
