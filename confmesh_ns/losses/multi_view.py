"""The multi-view loss: a patch, warped through the rendered surface, should look the same in other photos."""

from collections.abc import Sequence
import os
import torch
from torch import Tensor

from confmesh_ns.camera import Camera
from confmesh_ns.kernels.algebra import add_scaled, add_to_planes, dot, read_planes, scale
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ONE, ZERO, Array, f32
from confmesh_ns.kernels.view import pixel_ray, read_view, view_table
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.photo import Photo
from confmesh_ns.gaussians import Gaussians
from confmesh_ns.progress import with_progress
from confmesh_ns.render import render
from confmesh_ns.stereo.neighbours import choose_neighbours
from confmesh_ns.render.rendering import CONFIDENCE, DEPTH, NORMAL
from confmesh_ns.stereo.greys import Greys
from confmesh_ns.stereo.patch import PATCH_FLOATS, Site, cut_patch, fit, read_warp

_PIXELS_PER_PATCH = int(os.environ.get("PPP", 16))
_VIEWS = int(os.environ.get("VIEWS", 3))
_SPACING = float(os.environ.get("SPACING", 1))
_TRUST = float(os.environ.get("TRUST", 1))
_SHRINKS = eval(os.environ.get("SHRINKS", "(1,2)"))
_NEIGHBOURS, _BEST_ANGLE = 6, 14


class MultiView:
    def __init__(self, photos: Sequence[Photo], gaussians: Gaussians) -> None:
        """The Gaussians' depth says which photos overlap."""
        cameras, device = [photo.camera for photo in photos], gaussians.means.device
        self.levels = [Greys(photos, [camera.shrunk(shrink) for camera in cameras], device) for shrink in _SHRINKS]
        self.neighbours = [
            choose_neighbours(cameras, index, render(gaussians, camera.shrunk(8)).depth[0], _NEIGHBOURS, _BEST_ANGLE)
            for index, camera in enumerate(with_progress(cameras, "Pairing photos"))
        ]

    def loss(self, sheet: Worksheet, camera: Camera, index: int, weight: float) -> dict[str, Tensor]:
        """Over one random pixel in each run of pixels, for a rendering from photo `index`'s `camera` at any size."""
        greys, neighbours = self.levels[int(torch.randint(len(self.levels), ()))], self.neighbours[index]
        others = [neighbours[k] for k in torch.randperm(len(neighbours))[:_VIEWS]]
        count, device = sheet.pixels // _PIXELS_PER_PATCH, sheet.image.device
        picks = torch.randint(_PIXELS_PER_PATCH, (count,), device=device)
        own, share = greys.cameras[index], f32(weight * _PIXELS_PER_PATCH / max(len(others), 1))
        losses, patches = sheet.image.new_zeros(count), sheet.image.new_empty(count, PATCH_FLOATS)
        _mismatch(
            count, picks, _PIXELS_PER_PATCH, sheet.image, sheet.weights, view_table([camera], device), greys.quads,
            *greys.warps(index, others), f32(_SPACING / own.fx), f32(_SPACING / own.fy), share, f32(_TRUST), patches, losses, sheet.d_image,
        )  # fmt: skip
        return {"multi_view": losses.sum()}


@Elementwise
def _mismatch(
    n: int,
    picks: Array,
    run: int,
    image: Array,
    weights: Array,
    views: Array,
    quads: Array,
    warps: Array,
    starts: Array,
    du: float,
    dv: float,
    share: float,
    trust: float,
    patches: Array,
    losses: Array,
    d_image: Array,
) -> None:
    i, view = n * run + picks[n], read_view(views, 0)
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

    share *= weights[i] * min(image[CONFIDENCE, i], ONE) ** trust
    losses[n] = share * error
    d_centre, d_across, d_down = scale(gradient, share)
    d_slopes = d_across * du, d_down * dv, ZERO
    d_log_slopes = dot(d_slopes, plane)
    d_image[DEPTH, i] -= (d_centre / depth + d_log_slopes) / depth
    add_to_planes(d_image, NORMAL, i, scale(add_scaled(scale(d_slopes, ONE / depth), ray, -d_log_slopes), ONE / facing))
