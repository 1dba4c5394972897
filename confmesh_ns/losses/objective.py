"""The losses, their weights, and when each begins."""


import torch
from torch import Tensor, nn

from confmesh_ns.camera import Camera
from confmesh_ns.losses.appearance import Appearance
from confmesh_ns.losses.photometric import photometric_error, weigh_by_confidence
from confmesh_ns.losses.sky import Sky
from confmesh_ns.losses.surface import depth_normal_error, distortion, roughness, unit
from confmesh_ns.losses.variance import colour_variance, normal_variance
from confmesh_ns.photo import Photo
from confmesh_ns.render import Rendering
from confmesh_ns.settings import LossSettings


class Objective(nn.Module):
    """Holds what is learned besides the Gaussians: the photos' appearance and the sky."""

    def __init__(self, settings: LossSettings, photos: int) -> None:
        super().__init__()
        self.settings = settings
        full = settings.appearance == "full"
        self.appearance = None if settings.appearance == "off" else Appearance(photos, full_resolution=full)
        self.sky = Sky() if settings.sky else None

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        groups = {"sky": list(self.sky.parameters())} if self.sky else {}
        if (appearance := self.appearance) is not None:
            groups["exposures"] = [appearance.exposures]
            groups["appearance"] = [appearance.codes, *appearance.network.parameters()]
        return groups

    def needs_geometry(self, progress: float) -> bool:
        return progress >= self.settings.geometry_from

    def background(self, camera: Camera, device: torch.device) -> Tensor:
        return self.sky(camera) if self.sky else torch.zeros(3, camera.height, camera.width, device=device)

    def forward(
        self, rendering: Rendering, camera: Camera, photo: Photo, index: int, progress: float
    ) -> dict[str, Tensor]:
        """The weighted losses of a rendering from `camera`, which is photo `index`'s at any size."""
        s, device = self.settings, rendering.colour.device
        target, valid = photo.image(camera, device)
        background = self.background(camera, device)
        raw = rendering.over(background)
        gain = self.appearance(raw, index) if self.appearance else torch.ones_like(raw)
        corrected = gain * raw
        if valid is not None:  # SSIM's window reaches over the border.
            target = target.where(valid, corrected.detach())
        error = photometric_error(raw, corrected, target, s.ssim)
        if s.confidence and progress >= s.confidence_from:
            error = weigh_by_confidence(error, rendering.mean_confidence(), s.confidence_beta)
        terms = {"photometric": (1.0, error)}
        if (geometry := rendering.geometry) is not None:
            normal, ungained = unit(geometry.normal), target / gain.detach()
            terms |= {
                "colour_variance": (s.colour_variance, colour_variance(rendering, geometry, background, ungained)),
                "normal_variance": (s.normal_variance, normal_variance(rendering, geometry)),
                "depth_normal": (s.depth_normal, depth_normal_error(geometry.depth, normal, camera.rays(device))),
                "distortion": (s.distortion, distortion(rendering, geometry)),
                "smoothness": (s.smoothness, roughness(normal, target)),
                "extent": (s.extent, geometry.extent),
            }
        return {
            name: weight * (values if valid is None else values * valid).mean()
            for name, (weight, values) in terms.items()
            if weight
        }
