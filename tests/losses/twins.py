"""The fused losses again in plain torch, from their definitions. Each gives a [H, W] map."""

import torch
import torch.nn.functional as F

from confmesh_ns.render import Rendering
from confmesh_ns.render.rendering import COLOUR_SQUARE, EXTENT, NEARNESS, NEARNESS_SQUARE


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
    return (1 - Rendering(image, None).transmittance[0]) * image[NEARNESS_SQUARE] - image[NEARNESS] ** 2


def extent(image):
    return image[EXTENT]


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
