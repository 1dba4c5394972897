"""A background at infinity, so that no Gaussian has to paint the sky."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from confmesh_ns.kernels.algebra import dot, falloff, multiply, read_planes, subtract
from confmesh_ns.kernels.elementwise import Pixelwise
from confmesh_ns.kernels.jit import ONE, Array, f32
from confmesh_ns.losses.appearance import enlarge
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer import Rendering, render
from confmesh_ns.renderer.culling import Culled
from confmesh_ns.renderer.rendering import TRANSMITTANCE
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo

_GRID, _CELLS = 12, 56
"""Each way across a photo: the nodes at which the sky's colour is worked out, and the cells that may be sky."""
_FRINGE = 16
"""The pixels by which a sky region is widened. More clears outlines better, and puts more plain wall at risk."""
_ALIKE = f32(0.08)
"""The colour distance between the sky and a pixel that could be it. More clears cloudier skies, and takes more walls
for sky."""
_CLOSING = f32(0.1)
"""Gaps cost less than cover does, or seeds that are only guesses would all turn opaque."""
_HORIZON, _BACKDROP = -0.1, 0.8
"""The sine of a direction that is surely below it, and the share of samples there that a backdrop must explain."""
_WALL = 2.5
"""There is no sky if this many times as much of its colour lies on surfaces as around bare pixels. Less protects more
plain walls, and loses more small patches of sky."""
_BARE = 0.9
"""The sky learns only from pixels with more transmittance than this, or it would learn to fill gaps in surfaces."""


class Sky(nn.Module):
    """Colour as a quadratic in direction: enough for a clear sky, and too smooth to stand in for a textured wall."""

    regions: Tensor
    """Where each photo may show sky. Elsewhere even a plain wall of the sky's colour is left alone."""

    def __init__(self, photos: int) -> None:
        super().__init__()
        self.register_buffer("regions", torch.zeros(photos, _CELLS, _CELLS, dtype=torch.bool))
        self.coefficients = nn.Parameter(torch.zeros(3, 12))

    def forward(self, camera: Camera) -> Tensor:
        """The sky's [3, H, W] colours in 0..1, as `camera` sees them."""
        u = (torch.linspace(0.5, camera.width - 0.5, _GRID) - camera.cx) / camera.fx
        v = (torch.linspace(0.5, camera.height - 0.5, _GRID) - camera.cy) / camera.fy
        terms = _terms(camera, F.pad(torch.cartesian_prod(v, u).flip(1), (0, 1), value=1).T)
        colours = (self.coefficients @ terms.to(self.coefficients.device, non_blocking=True)).sigmoid()
        return enlarge(colours.view(3, _GRID, _GRID), camera.height, camera.width)

    @torch.no_grad()
    def fit(self, photos: Sequence[Photo], gaussians: Gaussians) -> None:
        """Fits the sky to the plain pixels that the seeds leave bare.

        Were it wrong at first, they would grow over it.
        """
        gaussians = gaussians.select(gaussians.opacities[:, 0] > 0)  # Fainter seeds are only guesses.
        in_view = Culled(gaussians, [photo.camera for photo in photos])
        plain, bare, terms, logits = map(torch.stack, zip(*(_samples(p, in_view[k]) for k, p in enumerate(photos))))
        solution = _robust_fit(terms[plain & bare], logits[plain & bare])
        # A plain backdrop may lie all round. But colours below the horizon that differ are floors and furniture.
        below = terms[..., 2] < _HORIZON
        if _explains(solution, terms, logits)[plain & bare & below].float().mean() < _BACKDROP:
            plain &= ~below
            solution = _robust_fit(terms[plain & bare], logits[plain & bare])
        self.coefficients.copy_(solution)
        regions = torch.stack([_patches(cells, photo.camera) for cells, photo in zip(plain & bare, photos)])
        # If stereo has found a surface under most of that colour, the rest is the same wall and not sky.
        alike = (plain & _explains(solution, terms, logits)).view_as(regions)
        self.regions.copy_(regions & ((alike & ~regions).sum() <= _WALL * (alike & regions).sum()))


def _samples(photo: Photo, gaussians: Gaussians) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each cell of the photo: whether it is plain, whether it is bare, its direction's terms and its logits."""
    camera, device = photo.camera.resized(_CELLS, _CELLS), gaussians.means.device
    colours, valid = photo.image(camera, device)
    plain = ((F.adaptive_avg_pool2d(photo.plainness.float(), _CELLS)[0].to(device) > 0.5) & (valid > 0)).flatten().cpu()
    bare = render(gaussians, camera, geometry=False).transmittance.flatten().cpu() > _BARE
    return plain, bare, _terms(camera, camera.rays().flatten(1)).T, colours.cpu().flatten(1).T.logit(eps=0.02)


def _patches(cells: Tensor, camera: Camera) -> Tensor:
    """The cells that may be sky: where the flagged `cells` are dense, widened by the fringe that stereo adds to
    outlines.
    """
    patches = F.avg_pool2d(cells.float().view(1, _CELLS, _CELLS), 3, 1, 1) > 0.3
    reach = max(round(_FRINGE * _CELLS / max(camera.width, camera.height)), 2)
    return F.max_pool2d(patches.float(), 2 * reach + 1, 1, reach)[0] > 0


def _robust_fit(terms: Tensor, logits: Tensor) -> Tensor:
    """The sky's [3, 12] coefficients, by reweighted least squares: surfaces that stereo missed are sampled too."""
    x, y = terms.T.double(), logits.T.double()
    weights = torch.ones_like(x[0])
    for _ in range(10):
        solution = torch.linalg.solve(x * weights @ x.T + torch.eye(len(x)), x * weights @ y.T).T
        weights = 1 / (1 + (solution @ x - y).square().sum(dim=0) / 0.5**2)
    return solution.float()


def _explains(solution: Tensor, terms: Tensor, logits: Tensor) -> Tensor:
    return (terms @ solution.T - logits).norm(dim=-1) < 1


def _terms(camera: Camera, rays: Tensor) -> Tensor:
    directions = F.normalize(torch.from_numpy(camera.rotation.T).float() @ rays, dim=0)
    return torch.cat([directions, (directions[:, None] * directions).flatten(0, 1)])


def learn_only_where_bare(background: Tensor, rendering: Rendering) -> None:
    """Stops every loss's gradient from reaching the [3, H, W] sky at pixels that Gaussians partly cover."""
    if background.requires_grad:
        bare = rendering.transmittance > _BARE
        background.register_hook(lambda gradient: gradient * bare)


@torch.no_grad()
def open_sky_loss(sheet: Worksheet, region: Tensor, plainness: Tensor, weight: float) -> dict[str, Tensor]:
    """Penalises cover on plain pixels of the sky's colour, and gaps elsewhere. The photometric loss accepts both.

    `region` is the photo's grid of cells that may show sky, and `plainness` its [1, h, w] map.
    """
    losses, width = torch.empty_like(sheet.weights), sheet.width
    plainness, size = plainness.to(region.device, torch.float32)[None], (sheet.pixels // width, width)
    if width > plainness.shape[3]:  # The larger pixels on an outline are partly sky, and only the colour can say where.
        plainness = F.max_pool2d(plainness, 3, 1, 1)
    chances = F.interpolate(plainness, size, mode="bilinear") * F.interpolate(region[None, None].float(), size)
    inputs = sheet.image, sheet.gain, sheet.background, sheet.photo, sheet.weights, chances.flatten(), f32(weight)
    _uncover(sheet.pixels, width, *inputs, losses, sheet.d_image)
    return {"open_sky": losses.sum()}


@torch.no_grad()
def cover_loss(sheet: Worksheet, empty: Tensor) -> dict[str, Tensor]:
    """Penalises cover where the [H, W] map `empty` is 1, because the photo is transparent there."""
    shares = empty.flatten() / sheet.pixels
    sheet.d_image[TRANSMITTANCE] -= shares
    return {"cover": shares @ (1 - sheet.image[TRANSMITTANCE])}


@Pixelwise
def _uncover(
    i: int,
    column: int,
    row: int,
    width: int,
    image: Array,
    gain: Array,
    background: Array,
    photo: Array,
    weights: Array,
    chances: Array,
    weight: float,
    losses: Array,
    d_image: Array,
) -> None:
    miss = subtract(multiply(read_planes(background, 0, i), read_planes(gain, 0, i)), read_planes(photo, 0, i))
    is_sky = falloff(dot(miss, miss) / (_ALIKE * _ALIKE)) * chances[i]
    share, clear = weight * weights[i], image[TRANSMITTANCE, i]
    losses[i] = share * (is_sky * (ONE - clear) + _CLOSING * (ONE - is_sky) * clear)
    d_image[TRANSMITTANCE, i] += share * (_CLOSING * (ONE - is_sky) - is_sky)
