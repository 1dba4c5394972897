"""Seeds for what stereo missed. Growth alone is slow to cross a bare region, and leaves a hole in a short run."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.renderer import render
from confmesh_ns.renderer.culling import Culled
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo
from confmesh_ns.stereo.depth_maps import DepthMap
from confmesh_ns.stereo.free_space import FreeSpace

_BARE = 0.6
"""A pixel with more transmittance is a gap."""
_SHRINK = 3
"""A seed stands for this many of stereo's nodes each way. More saves Gaussians, and fills gaps more coarsely."""
_SURROUNDINGS, _LEAST_KNOWN = 13, 0.12
"""A node guides the guesses if, in a square of this many each way, this share is known. A larger share ignores more
chance matches, and more small true surfaces."""
_PLANE_NODES = 4
"""Planes are fitted to squares of at least this many nodes each way. Larger ones are steadier, and follow less
relief."""
_COARSER = 0.05
"""The weight of the next larger square, where a full one has 1. More makes guesses smoother and less local."""
_LEVELLING = 1e-4
"""Holds a plane's slope at zero where the known nodes are too close together to fix it."""
_FURTHEST = 3
"""A plane may lead to this many times the depth of its nodes. More continues floors further, and strays further when
the plane is wrong."""


@torch.no_grad()
def fill_gaps(
    seeds: Gaussians, photos: Sequence[Photo], maps: Sequence[DepthMap], free: FreeSpace, limit: int
) -> Gaussians:
    """The seeds with up to `limit` faint balls added in pixels that are still bare.

    Photos whose stereo found the most go first, as their guesses are the best.
    """
    known = [float(_anchors(depth_map.depths()).mean()) for depth_map in maps]
    if not (order := sorted((k for k in range(len(maps)) if known[k]), key=lambda k: -known[k])):
        return seeds
    grids = [maps[k].grid.shrunk(_SHRINK) for k in order]
    in_view = Culled(seeds, grids)
    clears = [render(in_view[n], grid, geometry=False).transmittance[0].clone() for n, grid in enumerate(grids)]
    guesses, gaps = zip(*(_guesses(photos[k], maps[k], grid, clear) for k, grid, clear in zip(order, grids, clears)))
    balls = Gaussians(*map(torch.cat, zip(*guesses)))

    # Each photo adds only what earlier photos have left bare. Transmittances multiply, in whatever order.
    possible, in_view, start = ~free.holds(balls.means), Culled(balls, grids), 0
    kept = torch.zeros_like(possible)
    for n, (grid, clear, gap) in enumerate(zip(grids, clears, gaps)):
        rows, own = in_view.rows(n), slice(start, start := start + len(guesses[n].means))
        clear *= render(balls.select(rows[kept[rows]]), grid, geometry=False).transmittance[0]
        kept[own] = possible[own] & (clear[gap] > _BARE)
    balls = balls.select(kept).select(torch.randperm(int(kept.sum()))[: max(limit, 0)])
    harmonics = seeds.features_rest.new_zeros(len(balls.means), *seeds.features_rest.shape[1:])
    return seeds.joined(balls._replace(features_rest=harmonics))


def _guesses(photo: Photo, depth_map: DepthMap, grid: Camera, clear: Tensor) -> tuple[Gaussians, Tensor]:
    """A ball for each pixel of the `grid` that is a gap by its [h, w] transmittance, and flags for those pixels."""
    depths = 1 / F.adaptive_avg_pool2d(_guessed_inverse_depths(depth_map)[None], (grid.height, grid.width))[0]
    colours, valid = photo.image(grid, depths.device)
    gap = (clear > _BARE) & (valid > 0)
    sizes = (0.7 * depths[gap, None] / grid.fx).repeat(1, 3)
    return Gaussians.plain(grid.lift(depths)[gap], sizes, colours.permute(1, 2, 0)[gap], 0.3, 0), gap


def _anchors(depths: Tensor) -> Tensor:
    """[1, h, w]: 1 at the nodes whose depth may guide the guesses, and otherwise 0.

    A speck of matches in foliage is chance, and must not set the depth for all around it.
    """
    known = (depths > 0).float()[None]
    return known * (F.avg_pool2d(known, _SURROUNDINGS, 1, _SURROUNDINGS // 2) > _LEAST_KNOWN)


def _guessed_inverse_depths(depth_map: DepthMap) -> Tensor:
    """Inverse depth at every node, from the plane through the known ones around it, so that a floor goes on as a floor.

    A guess that is too far is hidden and one that is too near hides the scene, so a plane is only followed outward.
    """
    depths = depth_map.depths()
    u, v, _ = depth_map.grid.rays(depths.device)
    known, w = _anchors(depths), depths.reciprocal().where(depths > 0, 0)
    moments = torch.stack([u, v, w, u * u, u * v, v * v, u * w, v * w])
    mean_u, mean_v, mean_w, uu, uv, vv, uw, vw = _local_means(moments * known, known)
    uu, uv, vv = uu - mean_u**2 + _LEVELLING, uv - mean_u * mean_v, vv - mean_v**2 + _LEVELLING
    uw, vw = uw - mean_u * mean_w, vw - mean_v * mean_w
    rise = ((vv * uw - uv * vw) * (u - mean_u) + (uu * vw - uv * uw) * (v - mean_v)) / (uu * vv - uv**2)
    return (mean_w + rise).clamp(mean_w / _FURTHEST, mean_w)


def _local_means(sums: Tensor, weights: Tensor, nodes: int = 1) -> Tensor:
    """`sums` over `weights` around each pixel. Where there is little weight, ever coarser copies have their say."""
    if weights.numel() == 1:
        return sums / weights
    halved_sums, halved_weights = (F.avg_pool2d(image, 2, ceil_mode=True) for image in (sums, weights))
    coarse = _local_means(halved_sums, halved_weights, 2 * nodes)
    coarse = F.interpolate(coarse[None], sums.shape[1:], mode="bilinear")[0]
    return coarse if nodes < _PLANE_NODES else (sums + _COARSER * coarse) / (weights + _COARSER)
