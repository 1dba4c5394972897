"""The multi-view loss: a patch, warped through the rendered surface, should look the same in other photos."""

from collections.abc import Sequence

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import add_scaled, add_to_planes, dot, read_planes, scale
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ONE, ZERO, Array, f32
from confmesh_ns.kernels.view import pixel_ray, read_view, view_table
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer import render
from confmesh_ns.renderer.culling import Culled
from confmesh_ns.renderer.rendering import DEPTH, NORMAL
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo
from confmesh_ns.stereo.greys import Greys
from confmesh_ns.stereo.neighbours import choose_neighbours
from confmesh_ns.stereo.patch import PATCH_FLOATS, Site, cut_patch, fit, read_warp
from confmesh_ns.system.progress import with_progress

_PIXELS_PER_PATCH = 16
"""Fewer give a steadier gradient, and take more time."""
_NEIGHBOURS, _BEST_ANGLE, _NEIGHBOURS_PER_STEP = 6, 25, 3
"""Each photo's neighbours, the degrees that they are best apart, and how many a step uses. A wider angle fixes depth
more exactly, and matches less often."""


@torch.no_grad()
def pair_photos(cameras: Sequence[Camera], gaussians: Gaussians) -> list[list[int]]:
    """Each photo's neighbours. The Gaussians' depth says which photos overlap."""
    in_view = Culled(gaussians, cameras)
    depths = (render(in_view[k], c.shrunk(8)).depth[0] for k, c in enumerate(with_progress(cameras, "Pairing photos")))
    return choose_neighbours(cameras, depths, _NEIGHBOURS, _BEST_ANGLE)


class MultiView:
    """The photos in grey, and each one's neighbours."""

    def __init__(self, photos: Sequence[Photo], neighbours: list[list[int]], device: torch.device) -> None:
        self.greys = Greys(photos, [photo.camera for photo in photos], device)
        self.neighbours = neighbours

    def loss(self, sheet: Worksheet, weights: Tensor, camera: Camera, index: int, weight: float) -> dict[str, Tensor]:
        """The weighted term for a rendering from photo `index`'s `camera` at any size, under these [pixels] `weights`.

        One random pixel in each run of pixels gets a patch.
        """
        neighbours, own, device = self.neighbours[index], self.greys.cameras[index], sheet.image.device
        others = [neighbours[k] for k in torch.randperm(len(neighbours))[:_NEIGHBOURS_PER_STEP]]
        count, share = sheet.pixels // _PIXELS_PER_PATCH, weight * _PIXELS_PER_PATCH / max(len(others), 1)
        picks = torch.randint(_PIXELS_PER_PATCH, (count,), device=device)
        losses, patches = sheet.image.new_zeros(count), sheet.image.new_empty(count, PATCH_FLOATS)
        _mismatch(
            count, picks, sheet.image, weights, view_table([camera], device), self.greys.quads,
            *self.greys.warps(index, others), f32(1 / own.fx), f32(1 / own.fy), f32(share),
            patches, losses, sheet.d_image,
        )  # fmt: skip
        return {"multi_view": losses.sum()}


@Elementwise
def _mismatch(
    n: int,
    picks: Array,
    image: Array,
    weights: Array,
    views: Array,
    quads: Array,
    warps: Array,
    starts: Array,
    du: float,
    dv: float,
    share: float,
    patches: Array,
    losses: Array,
    d_image: Array,
) -> None:
    i, view = n * _PIXELS_PER_PATCH + picks[n], read_view(views, 0)
    u, v = pixel_ray(view, i % int(view.width), i // int(view.width))
    site, ray, normal, depth = Site(u, v, du, dv), (u, v, ONE), read_planes(image, NORMAL, i), image[DEPTH, i]
    facing = dot(normal, ray)
    if not (depth > ZERO and facing < f32(-0.05) and cut_patch(quads, read_warp(warps, starts, 0), site, patches, n)):
        return
    plane = scale(normal, ONE / (depth * facing))
    error, gradient = ZERO, (ZERO, ZERO, ZERO)
    for k in range(1, len(warps)):
        found = fit(quads, read_warp(warps, starts, k), site, plane, patches, n)
        # Squared, so that a view that matches badly, being blocked or seeing a reflection, fades out.
        match = max(found.correlation, ZERO)
        error += HALF * (ONE - match * match)
        gradient = add_scaled(gradient, found.gradient, -match)

    share *= weights[i]
    losses[n] = share * error
    d_centre, d_across, d_down = scale(gradient, share)
    d_slopes = d_across * du, d_down * dv, ZERO
    d_log_slopes = dot(d_slopes, plane)
    d_image[DEPTH, i] -= (d_centre / depth + d_log_slopes) / depth
    add_to_planes(d_image, NORMAL, i, scale(add_scaled(scale(d_slopes, ONE / depth), ray, -d_log_slopes), ONE / facing))
