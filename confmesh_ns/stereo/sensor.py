"""A sensor's depth, where stereo has nothing to go by."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.scene.photo import Photo
from confmesh_ns.stereo.depth_maps import DepthMap

_WINDOW = 7
"""A plane is fitted to this many of the sensor's pixels each way. More averages out more noise, and rounds corners."""
_ROUGHEST = 0.025
"""Depths that stray from their plane by a larger share lie across an edge, where a sensor blends near and far."""
_APART = 0.01
"""The share by which stereo's depth may differ from the sensor's where the photo is plain."""


def with_sensor_depth(depth_map: DepthMap, photo: Photo) -> DepthMap:
    """The map with the photo's own depth, if it has any, at the nodes that are unknown, or plain and far from that."""
    if photo.depth is None:
        return depth_map
    grid, device = depth_map.grid, depth_map.planes.device
    depth, sure = photo.depth.to(device).double()
    planes = _planes(depth, sure, grid.resized(*depth.shape[::-1]).rays(device, torch.float64))
    planes = F.interpolate(planes[None].float(), (grid.height, grid.width), mode="nearest-exact")[0]
    planes *= photo.image(grid, device)[1]
    sensed, matched = replace(depth_map, planes=planes).depths(), depth_map.depths()
    # Beside an outline, a patch matches at the outline's depth. That is no evidence on the plain surface behind it.
    plain = F.adaptive_avg_pool2d(photo.plainness.to(device, torch.float32), (grid.height, grid.width))[0] > 0.5
    overruled = plain & (sensed > 0) & ((matched - sensed).abs() > _APART * sensed)
    return replace(depth_map, planes=depth_map.planes.where((matched > 0) & ~overruled, planes))


def _planes(depth: Tensor, sure: Tensor, rays: Tensor) -> Tensor:
    """[3, h, w] planes as a DepthMap has them, by least squares around each pixel."""
    terms = torch.cat([rays, depth.reciprocal().where(depth > 0, 0)[None]])
    products = (sure * terms[:, None] * terms).flatten(0, 1)
    sums = F.avg_pool2d(products, _WINDOW, 1, _WINDOW // 2).permute(1, 2, 0).unflatten(2, (4, 4))
    planes = torch.linalg.solve(sums[..., :3, :3] + 1e-12 * torch.eye(3, device=depth.device), sums[..., :3, 3])
    missed = sums[..., 3, 3] - (planes * sums[..., :3, 3]).sum(dim=2)
    return planes.permute(2, 0, 1) * ((missed < _ROUGHEST**2 * sums[..., 3, 3]) & (sums[..., 2, 2] > 0.25) & (sure > 0))
