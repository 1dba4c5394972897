"""The large planes that a view's plain pixels lie on.

Patches on a plain wall match by the outline of whatever is beside them, which makes the wall bulge there. The planes
are fitted anew in each step, so the photos still move a wall as a whole.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer.rendering import DEPTH
from confmesh_ns.scene.camera import Camera

_NODES, _WINDOWS = 48, 6
"""Each way across a view: the nodes that planes are fitted to, and the windows that each start one."""
_TOLERANCE = 0.006
"""A node lies on a plane within about this share of its depth."""
_SMALLEST = 0.04
"""A plane counts if it has this share of the view. Less also flattens the sides of curved things."""
_REACH = 0.05
"""A node that is further off, as a share of its depth, belongs to something else."""


@torch.no_grad()
def planar_depth(sheet: Worksheet, camera: Camera, plain: Tensor) -> tuple[Tensor, Tensor]:
    """For each pixel: the depth of its plane, and that plane's say in 0..1. `plain` is [pixels], in 0..1."""
    size = camera.height, camera.width
    rays = camera.rays(plain.device)
    maps = torch.cat([rays * sheet.image[DEPTH].view(size), plain.view(1, *size)])
    nodes = F.interpolate(maps[None], (_NODES, _NODES), mode="nearest-exact")[0].flatten(1)
    points, weights = nodes[:3], nodes[3] * (nodes[2] > 0)
    # A plane is the p for which p · point = 1, so each miss is a share of the point's depth.
    products = torch.cat([(points[:, None] * points).flatten(0, 1), points]).T.double()
    window = torch.arange(_NODES, device=plain.device) * _WINDOWS // _NODES
    members = F.one_hot((window[:, None] * _WINDOWS + window).flatten(), _WINDOWS**2).T * weights
    for tolerance in (2 * _TOLERANCE, _TOLERANCE, _TOLERANCE, _TOLERANCE):
        sums = members.double() @ products
        squares = sums[:, :9].view(-1, 3, 3) + 1e-9 * torch.eye(3, device=plain.device)
        planes = torch.linalg.solve_ex(squares, sums[:, 9:]).result.float()
        misses = (planes @ points - 1).square()
        members = weights / (1 + misses / tolerance**2) ** 3
    shares = members.mean(dim=1, keepdim=True)
    best = (shares * (shares > _SMALLEST) / (1 + misses / _TOLERANCE**2)).argmax(dim=0, keepdim=True)
    say = (shares[best[0]].T > _SMALLEST) * (misses.gather(0, best) < _REACH**2)
    chosen = torch.cat([planes[best[0]].T, say]).view(1, 4, _NODES, _NODES)
    chosen = F.interpolate(chosen, size, mode="nearest-exact")[0]
    return 1 / (chosen[:3] * rays).sum(dim=0).flatten().clamp(min=1e-6), chosen[3].flatten() * plain
