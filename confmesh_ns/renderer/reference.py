"""The renderer by its textbook formulas: every ray against every Gaussian, in float64, with autograd."""

import math

import torch
import torch.nn.functional as F
from gsplat.cuda._torch_impl import _eval_sh_bases_fast
from torch import Tensor

from confmesh_ns.renderer.ray import EXTENT_FLOOR, MAX_ALPHA, OPAQUE
from confmesh_ns.renderer.rendering import Rendering
from confmesh_ns.scene.camera import NEAR, Camera
from confmesh_ns.scene.gaussians import Gaussians, rotation_matrices


def render_reference(
    gaussians: Gaussians, camera: Camera, *, sh_degree: int = 3, least_alpha: float = 1 / 255
) -> Rendering:
    """As `render`, except that `probe` is [pixels, N, 2]: its gradient is each pixel's g, unsummed."""
    g = Gaussians(*(values.double() for values in gaussians))
    rotation, translation = g.means.new_tensor(camera.rotation), g.means.new_tensor(camera.translation)
    centres = g.means @ rotation.T + translation
    axes = rotation @ rotation_matrices(g.quats)
    variances = g.filtered_scales()[:, None] ** 2
    rays = camera.rays(g.means.device, torch.float64).flatten(1).T

    # Rows are rays and columns are Gaussians.
    inward = torch.einsum("nij,pj->pni", axes / variances @ axes.mT, rays)
    precision = (inward * rays[:, None]).sum(2)
    peak = (inward * centres).sum(2) / precision

    def power(rays: Tensor) -> Tensor:
        moment = torch.einsum("pni,nij->pnj", torch.linalg.cross(rays, centres[None]), axes)
        return (moment**2 * variances[:, 0]).sum(2) / variances.prod(2).T / precision

    probe = rays.new_zeros(len(rays), len(centres), 2, requires_grad=True)
    half_image = rays.new_tensor([camera.width / camera.fx, camera.height / camera.fy]) / 2
    opacity = g.filtered_opacities().T
    alpha = opacity * torch.exp(-power(rays[:, None] - F.pad(probe * half_image, (0, 1))) / 2)
    alpha = alpha.clamp(max=float(MAX_ALPHA)) * ((alpha > least_alpha) & (peak >= NEAR) & (centres[:, 2] > NEAR))

    order = centres[:, 2].float().argsort(stable=True)
    before = F.pad(1 - alpha[:, order], (1, -1), value=1).cumprod(1)[:, order.argsort()]
    alpha = alpha * (before >= float(OPAQUE))
    met, weights = alpha > 0, alpha * before
    peak = peak.where(met, 1)

    colours = _colours(g, F.normalize(centres @ rotation, dim=1), sh_degree)
    inverse_depth = NEAR / peak
    chord_square = (2 * torch.log(opacity.detach() / least_alpha) - power(rays[:, None])) / precision
    extent = before.detach() * NEAR * (chord_square.where(met, 0) + float(EXTENT_FLOOR)).sqrt() / peak**2

    sums = (
        (1 - alpha).prod(1),
        weights @ colours,
        weights.detach() @ g.confidences.exp(),
        weights @ colours.square().sum(1),
        (weights[..., None] * -F.normalize(inward, dim=2)).sum(1),
        (weights * inverse_depth).sum(1),
        (weights * inverse_depth**2).sum(1),
        (extent * met).sum(1),
        _depth(alpha, peak, precision),
    )
    return Rendering(torch.column_stack(sums).T.view(-1, camera.height, camera.width), probe)


def _colours(g: Gaussians, directions: Tensor, sh_degree: int) -> Tensor:
    coefficients = torch.cat([g.features_dc[:, None], g.features_rest], dim=1)[:, : (sh_degree + 1) ** 2]
    basis = _eval_sh_bases_fast(coefficients.shape[1], directions)
    return ((basis[..., None] * coefficients).sum(1) + 0.5).clamp(min=0)


def _depth(alpha: Tensor, peak: Tensor, precision: Tensor) -> Tensor:
    def excess(z: Tensor) -> Tensor:
        blocked = alpha * torch.exp(-precision * (peak - z[:, None]).clamp(min=0) ** 2 / 2)
        return torch.log1p(-blocked).sum(1) - math.log(0.5)

    with torch.no_grad():
        low, high = torch.zeros_like(peak[:, 0]), peak.amax(1)
        exists = excess(high) <= 0
        for _ in range(45):
            middle = (low + high) / 2
            clear = excess(middle) > 0
            low, high = middle.where(clear, low), high.where(clear, middle)
        slope = (excess(high - 1e-9) - excess(high + 1e-9)) / 2e-9
    # No change in value, but it carries the implicit gradient.
    residual = excess(high)
    return (high + (residual - residual.detach()) / slope.maximum(10 / high)) * exists
