"""Seeds for what stereo missed. Growth alone is slow to cross a bare region, and leaves a hole in a short run."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.gaussians import Gaussians
from confmesh_ns.photo import Photo
from confmesh_ns.render import render
from confmesh_ns.stereo.depth_maps import DepthMap

_SHRINK = 3
"""A seed stands for this many of stereo's nodes each way."""


@torch.no_grad()
def fill_gaps(seeds: Gaussians, photos: Sequence[Photo], maps: Sequence[DepthMap], limit: int) -> Gaussians:
    """Adds up to `limit` faint balls in the pixels that are still bare, photo by photo."""
    count = len(seeds.means)
    for photo, depth_map in zip(photos, maps):
        depths, grid = depth_map.depths()[None], depth_map.grid.shrunk(_SHRINK)
        if not depths.any():
            continue
        colours, valid = photo.image(grid, depths.device)
        bare = (render(seeds, grid, geometry=False).transmittance[0] > 0.6) & (valid > 0)
        nearness = _spread(depths.reciprocal().where(depths > 0, 0), (depths > 0).float())
        depths = 1 / F.adaptive_avg_pool2d(nearness, (grid.height, grid.width))[0]
        sizes = (0.7 * depths[bare, None] / grid.fx).repeat(1, 3)
        balls = grid.lift(depths)[bare], sizes, colours.permute(1, 2, 0)[bare]
        seeds = seeds.joined(Gaussians.plain(*balls, 0.3, seeds.features_rest.shape[1]))
    added = count + torch.randperm(len(seeds.means) - count)[: max(limit, 0)]
    return seeds.select(torch.cat([torch.arange(count), added]))


def _spread(sums: Tensor, weights: Tensor) -> Tensor:
    """`sums` over `weights`, and where a weight is zero, the same from ever coarser copies of the image."""
    if weights.all():
        return sums / weights
    coarse = _spread(*(F.avg_pool2d(image, 2, ceil_mode=True) for image in (sums, weights)))
    return (sums / weights).where(weights > 0, F.interpolate(coarse[None], sums.shape[1:], mode="bilinear")[0])
