"""The fused losses again in plain torch, from their definitions. Each gives a [H, W] map."""

import torch
import torch.nn.functional as F

from confmesh_ns.renderer import Rendering
from confmesh_ns.renderer.rendering import COLOUR_SQUARE, CONFIDENCE, EXTENT, INVERSE_DEPTH, INVERSE_DEPTH_SQUARE


def blur(planes):
    taps = torch.exp(-((torch.arange(11.0) - 5) ** 2) / (2 * 1.5**2)).to(planes)
    return F.conv2d(planes[:, None], (taps[:, None] * taps / taps.sum() ** 2)[None, None], padding=5)[:, 0]


def photometric(image, gain, background, photo, valid, ssim_weight, beta):
    rendering = Rendering(image, None)
    raw, photo = rendering.over(background) * valid, photo * valid
    corrected = gain * raw
    luminance = (2 * blur(corrected) * blur(photo) + 0.01**2) / (blur(corrected) ** 2 + blur(photo) ** 2 + 0.01**2)
    covariance = blur(raw * photo) - blur(raw) * blur(photo)
    variances = blur(raw**2) - blur(raw) ** 2 + blur(photo**2) - blur(photo) ** 2
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    error = ((1 - ssim_weight) * (corrected - photo).abs() + ssim_weight * (1 - luminance * structure)).mean(0)
    confidence = rendering.mean_confidence()[0]
    return confidence * error - beta * confidence.log() if beta else error


def colour_variance(image, gain, background, photo):
    rendering, target = Rendering(image, None), photo / gain.detach()
    clear = rendering.transmittance
    rest = (1 - clear) * target**2 - 2 * target * rendering.colour + clear * (background - target) ** 2
    return image[COLOUR_SQUARE] + rest.sum(0)


def normal_variance(image):
    rendering = Rendering(image, None)
    return (1 - rendering.transmittance[0]) - rendering.normal.square().sum(0) * (1 + rendering.transmittance[0])


def distortion(image):
    return (1 - Rendering(image, None).transmittance[0]) * image[INVERSE_DEPTH_SQUARE] - image[INVERSE_DEPTH] ** 2


def extent(image):
    return image[EXTENT]


def thickness(image):
    """Trust and depth only weigh the pixels, and get no gradient."""
    rendering = Rendering(image.detach(), None)
    usual = image[CONFIDENCE].sum() / (1 - rendering.transmittance).sum()
    return (image[CONFIDENCE] / usual).detach().clamp(max=1) ** 3 * rendering.depth[0] ** 2 * image[EXTENT]


def cover(image, empty):
    return empty * (1 - Rendering(image, None).transmittance[0])


def unit(vectors):
    return vectors * (vectors.square().sum(0) + 1e-12).rsqrt()


def differences(planes):
    return planes[:, 1:-1, 2:] - planes[:, 1:-1, :-2], planes[:, 2:, 1:-1] - planes[:, :-2, 1:-1]


def depth_normal(image, camera):
    rendering = Rendering(image, None)
    across, down = differences(camera.fx * rendering.depth * camera.rays(image.device, image.dtype))
    cosine = (unit(torch.linalg.cross(down, across, dim=0)) * unit(rendering.normal)[:, 1:-1, 1:-1]).sum(0)
    found = rendering.depth[0] > 0
    known = found[1:-1, 1:-1] & found[1:-1, 2:] & found[1:-1, :-2] & found[2:, 1:-1] & found[:-2, 1:-1]
    return F.pad((1 - cosine) * known, (1, 1, 1, 1))


def smoothness(image, photo):
    def steepness(planes):
        return sum((change.square().sum(0) + 1e-8).sqrt() for change in differences(planes))

    return F.pad(steepness(unit(Rendering(image, None).normal)) * torch.exp(-steepness(photo)), (1, 1, 1, 1))


def open_sky(image, gain, background, photo, region, plainness):
    unlikeness = (background * gain - photo).square().sum(0) / 0.08**2 - 2 * plainness[0].float().log()
    is_sky = torch.exp(-unlikeness.detach() / 2) * F.interpolate(region[None, None].double(), photo.shape[1:])[0, 0]
    clear = Rendering(image, None).transmittance[0]
    return is_sky * (1 - clear) + 0.1 * (1 - is_sky) * clear


def multi_view(image, pixels, own, other):
    """At these pixels of photo `own`, whose patches must lie well inside both photos."""

    def sample(photo, points):
        c, grey = photo.camera, photo.pixels.double().mean(dim=2).round()
        x, y, z = (points @ torch.tensor(c.rotation).T + torch.tensor(c.translation)).unbind(2)
        where = torch.stack([(x / z * c.fx + c.cx) / c.width, (y / z * c.fy + c.cy) / c.height], dim=2)
        return F.grid_sample(grey[None, None], 2 * where[None] - 1, align_corners=False)[0, 0]

    camera, rendering = own.camera, Rendering(image, None)
    centres, normals, depths = (
        planes.flatten(1).T[pixels, None]
        for planes in (camera.rays(dtype=torch.float64), rendering.normal, rendering.depth)
    )
    offsets = torch.cartesian_prod(*[torch.arange(8.0).double() - 3.5] * 2)
    rays = centres + F.pad(offsets / torch.tensor([camera.fx, camera.fy]), (0, 1))
    local = rays * depths * (normals * centres).sum(2, keepdim=True) / (normals * rays).sum(2, keepdim=True)
    points, middle = ((p - torch.tensor(camera.translation)) @ torch.tensor(camera.rotation) for p in (local, centres))
    patch, warped = sample(own, points.detach()), sample(other, points)
    weights = torch.exp(-((patch - sample(own, middle)) ** 2 / 20**2 + offsets.square().sum(1) / 16) / 2)
    weights = weights / weights.sum(1, keepdim=True)
    a, b = (values - (weights * values).sum(1, keepdim=True) for values in (patch, warped))
    correlation = (weights * a * b).sum(1) / ((weights * a * a).sum(1) * (weights * b * b).sum(1)).sqrt()
    return (1 - correlation.clamp(min=0) ** 2) / 2
