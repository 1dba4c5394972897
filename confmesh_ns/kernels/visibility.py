"""Which views may see which points. With it, work follows what each photo sees and not the size of the capture.

The points are sorted along a space-filling curve and cut into clusters. Only each cluster's box is tested against the
views. Nothing is known of what hides what.
"""

from functools import cached_property

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import Vector, add_scaled, dot, read_vector, scale
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ONE, ZERO, Array, f32, maths
from confmesh_ns.kernels.view import View, read_view, to_camera

CLUSTER = 128
"""Points. Larger clusters are tested sooner, and fit the views less closely."""
REACH = f32(0.65)
"""From the middle of an image, as a share of its size: half of it, and a margin."""
_BITS = 21


class Visibility:
    """An index of [n, 3] `points`, or of balls of these [n] `radii`, against the rows of a table of `views`."""

    def __init__(self, points: Tensor, views: Tensor, radii: Tensor | None = None) -> None:
        points = points.detach().contiguous()
        self.order = _along_curve(points)
        """The points' indices. Each run of CLUSTER of them is a cluster."""
        boxes = points.new_empty(-(-len(points) // CLUSTER), 6)
        _bound(len(boxes), points, points.new_zeros(1) if radii is None else radii.contiguous(), self.order, boxes)
        self.starts, self.seen_from = views_of_boxes(boxes, views)
        self._view_count = len(views)

    @property
    def tables(self) -> tuple[Tensor, Tensor, Tensor]:
        """For kernels. The point `order[n]` may be seen from `seen_from[slot]`, for each of `slots(starts, n)`."""
        return self.order, self.starts, self.seen_from

    def clusters_in(self, view: int) -> tuple[int, Tensor]:
        """The number of points that a view may see, and their clusters, for `place_in`."""
        counts, clusters = self._by_view
        return counts[view], clusters[view]

    def points_in(self, view: int) -> Tensor:
        """The indices of the points that a view may see."""
        count, clusters = self.clusters_in(view)
        indices = self.order.new_empty(count)
        _list(count, self.order, clusters, indices)
        return indices

    @cached_property
    def _by_view(self) -> tuple[list[int], tuple[Tensor, ...]]:
        """The counts are kept on the host, so that asking for a view does not wait for a GPU."""
        clusters = torch.repeat_interleave(self.starts.diff())
        sizes = (len(self.order) - CLUSTER * clusters).clamp(max=CLUSTER)
        counts = sizes.new_zeros(self._view_count).index_add_(0, self.seen_from, sizes).tolist()
        return counts, clusters[self.seen_from.argsort(stable=True)].split([-(-count // CLUSTER) for count in counts])


def views_of_boxes(boxes: Tensor, views: Tensor) -> tuple[Tensor, Tensor]:
    """For [n, 6] centres and half sides: where each box's views start in one list, with its end, and that list."""
    counts = torch.zeros(len(boxes) + 1, dtype=torch.int64, device=boxes.device)
    _cull(len(boxes), boxes, views, counts, counts, counts[:0])
    starts = counts.cumsum(dim=0)
    found = starts.new_empty(int(starts[-1]))
    _cull(len(boxes), boxes, views, starts, counts, found)
    return starts, found


@maths
def slots(starts: Array, n: int) -> tuple[int, int]:
    return starts[n // CLUSTER], starts[n // CLUSTER + 1]


@maths
def place_in(clusters: Array, n: int) -> int:
    """Where the nth point of these clusters comes in the index's order."""
    return clusters[n // CLUSTER] * CLUSTER + n % CLUSTER


def _along_curve(points: Tensor) -> Tensor:
    codes = torch.empty(len(points), dtype=torch.int64, device=points.device)
    if len(points):
        _morton_code(len(points), points, torch.stack(points.view(-1).aminmax()).abs().amax(dim=0, keepdim=True), codes)
    return codes.argsort()


@Elementwise
def _morton_code(i: int, points: Array, extent: Array, codes: Array) -> None:
    code = 0
    for axis in range(3):
        bits = int((points[i, axis] / extent[0] + ONE) * f32(2 ** (_BITS - 1) - 1)) & (2**_BITS - 1)
        bits = (bits | bits << 32) & 0x1F00000000FFFF
        bits = (bits | bits << 16) & 0x1F0000FF0000FF
        bits = (bits | bits << 8) & 0x100F00F00F00F00F
        bits = (bits | bits << 4) & 0x10C30C30C30C30C3
        code |= ((bits | bits << 2) & 0x1249249249249249) << axis
    codes[i] = code


@Elementwise
def _bound(cluster: int, points: Array, radii: Array, order: Array, boxes: Array) -> None:
    for axis in range(3):
        low, high = f32(1e30), f32(-1e30)
        for n in range(cluster * CLUSTER, min((cluster + 1) * CLUSTER, len(order))):
            place, radius = points[order[n], axis], radii[min(order[n], len(radii) - 1)]
            low, high = min(low, place - radius), max(high, place + radius)
        boxes[cluster, axis], boxes[cluster, 3 + axis] = HALF * (low + high), HALF * (high - low)


@Elementwise
def _cull(i: int, boxes: Array, views: Array, starts: Array, counts: Array, found: Array) -> None:
    """With nowhere to list the views, it only counts them."""
    centre, half, count = read_vector(boxes, i), (boxes[i, 3], boxes[i, 4], boxes[i, 5]), 0
    for k in range(len(views)):
        view = read_view(views, k)
        across, down = view.cx - HALF * view.width, view.cy - HALF * view.height
        wide, high = REACH * view.width, REACH * view.height
        if not (
            _behind(view, centre, half, (view.fx, ZERO, wide + across))
            or _behind(view, centre, half, (-view.fx, ZERO, wide - across))
            or _behind(view, centre, half, (ZERO, view.fy, high + down))
            or _behind(view, centre, half, (ZERO, -view.fy, high - down))
        ):
            if len(found):
                found[starts[i] + count] = k
            count += 1
    counts[i + 1] = count


@maths
def _behind(view: View, centre: Vector, half: Vector, normal: Vector) -> bool:
    """Whether a box lies wholly behind a plane through the camera, whose `normal` is in the camera's frame."""
    right, down, forward = view.rotation
    x, y, z = add_scaled(add_scaled(scale(right, normal[0]), down, normal[1]), forward, normal[2])
    return dot(normal, to_camera(view, centre)) + dot(half, (abs(x), abs(y), abs(z))) < ZERO


@Elementwise
def _list(n: int, order: Array, clusters: Array, indices: Array) -> None:
    indices[n] = order[place_in(clusters, n)]
