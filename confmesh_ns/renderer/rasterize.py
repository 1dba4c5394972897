"""`render`: projection, sorting and blending as one differentiable operation."""

from typing import Any

import torch
from torch import Tensor

from confmesh_ns.kernels.jit import f32, on_gpu
from confmesh_ns.kernels.view import view_table
from confmesh_ns.renderer import cpu
from confmesh_ns.renderer.projection import project, project_backward
from confmesh_ns.renderer.ray import COLOUR_CHANNELS, GEOMETRY_CHANNELS
from confmesh_ns.renderer.rendering import Rendering
from confmesh_ns.renderer.splat import SPLAT_FLOATS
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians


def render(
    gaussians: Gaussians, camera: Camera, *, geometry: bool = True, sh_degree: int = 3, least_alpha: float = 1 / 255
) -> Rendering:
    """Draws Gaussians as a camera in the same frame sees them, on their own device, and differentiably.

    They are blended in the order of their centres' depths. With `geometry` the result also has depth and normals.
    Spherical harmonics count up to `sh_degree`. Each Gaussian is cut off where its α falls to `least_alpha`: the tails
    are most of the work and little of the picture.
    """
    terms = min((sh_degree + 1) ** 2 - 1, gaussians.features_rest.shape[1])
    probe = torch.zeros_like(gaussians.means, requires_grad=torch.is_grad_enabled())
    channels = GEOMETRY_CHANNELS if geometry else COLOUR_CHANNELS
    return Rendering(_Rasterize.apply(camera, channels, terms, f32(least_alpha), probe, *gaussians), probe)


class _Rasterize(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, camera: Camera, channels: int, terms: int, least_alpha: float, probe: Tensor, *parameters: Tensor
    ) -> Tensor:
        gaussians = _flat(parameters)
        count, device = len(gaussians.means), gaussians.means.device
        views = view_table([camera], device)
        splats = torch.empty(count, SPLAT_FLOATS, device=device)
        rows = torch.empty(count, 2, dtype=torch.int32, device=device)
        project(count, views, *gaussians, terms, least_alpha, splats, rows)
        backend = _backend(splats)
        tiles = backend.sort_into_tiles(camera, views, splats, rows)
        image = torch.empty(channels, camera.height, camera.width, device=device)
        backend.draw(views, splats, tiles, image)
        ctx.save_for_backward(image, *parameters)
        ctx.drawn = views, splats, tiles, terms
        return image

    @staticmethod
    def backward(ctx: Any, d_image: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        image, *parameters = ctx.saved_tensors
        views, splats, tiles, terms = ctx.drawn
        gradients = _backend(splats).draw_backward(views, splats, tiles, image, d_image.contiguous())
        g = _flat(parameters)
        results = [torch.zeros_like(values) for values in g[:-1]]
        probe = torch.zeros_like(g.means)
        inputs = views, g.means, g.scales, g.quats, g.opacities, g.features_rest, g.filter_sizes, terms
        project_backward(len(g.means), *inputs, splats, tiles.slots, gradients, *results, probe)
        return None, None, None, None, probe, *(d.view_as(values) for d, values in zip(results, parameters)), None


def _backend(splats: Tensor) -> Any:
    if on_gpu(splats):
        from confmesh_ns.renderer import cuda

        return cuda
    return cpu


def _flat(parameters: Any) -> Gaussians:
    return Gaussians(*(values.flatten(1).contiguous() for values in parameters))
