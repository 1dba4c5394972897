"""The losses, their weights, and when each begins."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from confmesh_ns.losses.appearance import Appearance
from confmesh_ns.losses.multi_view import MultiView, pair_photos
from confmesh_ns.losses.photometric import photometric_loss, trusted_weights
from confmesh_ns.losses.plain_depth import depth_loss, plain_pixels, sensed_depth
from confmesh_ns.losses.planes import planar_depth
from confmesh_ns.losses.sky import Sky, cover_loss, learn_only_where_bare, open_sky_loss
from confmesh_ns.losses.stiffness import stiffened
from confmesh_ns.losses.surface import surface_losses
from confmesh_ns.losses.variance import thickness_loss, variance_losses
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer import Rendering
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo
from confmesh_ns.settings import LossSettings

_SETTLED = 0.05
"""The share of the run after which the confidences tell of the errors."""


class Objective(nn.Module):
    """Holds what is learned besides the Gaussians: the photos' appearance and the sky."""

    def __init__(self, settings: LossSettings, photos: int, exposure_of: Sequence[int] = ()) -> None:
        """Photos with the same number in `exposure_of` share an exposure, as a panorama's faces do."""
        super().__init__()
        self.settings = settings
        full = settings.appearance == "full"
        self.appearance = (
            None if settings.appearance == "off" else Appearance(exposure_of or range(photos), full_resolution=full)
        )
        self.sky = Sky(photos) if settings.sky else None
        self.neighbours: list[list[int]] = []
        self.multi_view: MultiView | None = None

    def start(self, photos: Sequence[Photo], seeds: Gaussians) -> None:
        """Fits the sky. Call it before the first step of a new run."""
        if self.sky:
            self.sky.fit(photos, seeds)

    def prepare(self, photos: Sequence[Photo], gaussians: Gaussians) -> None:
        """Sets up the multi-view loss. Call it before training starts or resumes."""
        if self.settings.multi_view:
            self.neighbours = self.neighbours or pair_photos([photo.camera for photo in photos], gaussians)
            self.multi_view = MultiView(photos, self.neighbours, gaussians.means.device)

    def get_extra_state(self) -> list[list[int]]:
        return self.neighbours

    def set_extra_state(self, neighbours: list[list[int]]) -> None:
        self.neighbours = neighbours

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        groups = {"sky": list(self.sky.parameters())} if self.sky else {}
        if (appearance := self.appearance) is not None:
            groups["exposures"] = [appearance.exposures]
            groups["appearance"] = [appearance.codes, *appearance.network.parameters()]
        return groups

    def needs_geometry(self, progress: float) -> bool:
        return progress >= self.settings.geometry_from

    def background(self, camera: Camera, device: torch.device) -> Tensor:
        """[3, H, W] in 0..1: the sky, or black."""
        return self.sky(camera) if self.sky else torch.zeros(3, camera.height, camera.width, device=device)

    def gain(self, rendering: Rendering, background: Tensor, index: int) -> Tensor:
        """The [3, H, W] factor that takes a render to the exposure and vignette of photo `index`."""
        return self.appearance(rendering, background, index) if self.appearance else torch.ones_like(background)

    def forward(
        self, rendering: Rendering, camera: Camera, photo: Photo, index: int, progress: float
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The total loss and its weighted terms by name, all scalars.

        `camera` is that of photo number `index`, at the rendering's size. `progress` is the share of the run that is
        done. The terms may come in any order, and one in plain torch needs only to be added to them.
        """
        s, device = self.settings, rendering.image.device
        background = self.background(camera, device)
        learn_only_where_bare(background, rendering)
        gain = self.gain(rendering, background, index)
        sheet = Worksheet.start(rendering.image, gain, background, *photo.image(camera, device))

        beta = s.confidence_beta if s.confidence and progress >= s.confidence_from else 0
        terms = photometric_loss(sheet, s.ssim, beta)
        if rendering.has_geometry and self.needs_geometry(progress):
            stiffens = s.stiffness and beta and progress > _SETTLED
            stiff = stiffened(sheet, camera, beta, s.stiffness) if stiffens else sheet
            terms |= variance_losses(sheet, s) | surface_losses(stiff, camera, s)
            trusted = trusted_weights(sheet)
            terms |= thickness_loss(sheet, trusted, s.thickness)
            terms |= self._plain_surfaces(sheet, camera, photo, index, trusted)
            if self.multi_view:
                terms |= self.multi_view.loss(sheet, trusted, camera, index, s.multi_view)
        if self.sky:
            terms |= open_sky_loss(sheet, self.sky.regions[index], photo.plainness, s.open_sky)
        if (empty := photo.emptiness(camera, device)) is not None:
            terms |= cover_loss(sheet, empty)
        return sheet.differentiable(torch.stack(list(terms.values())).sum(), rendering.image, gain, background), terms

    def _plain_surfaces(
        self, sheet: Worksheet, camera: Camera, photo: Photo, index: int, trusted: Tensor
    ) -> dict[str, Tensor]:
        """Also takes those pixels out of the `trusted` weights, as a patch there matches by the outline beside it."""
        s = self.settings
        if photo.depth is not None and s.sensor_depth:
            name, (depth, say) = "sensor_depth", sensed_depth(sheet, photo.depth, plain_pixels(sheet, photo))
        elif s.planes:
            plain = plain_pixels(sheet, photo)
            if self.sky:
                sky = F.interpolate(self.sky.regions[index, None, None].float(), (camera.height, camera.width))
                plain *= 1 - sky.flatten()
            name, (depth, say) = "planes", planar_depth(sheet, camera, plain)
        else:
            return {}
        trusted *= 1 - say
        return {name: depth_loss(sheet, depth, say, getattr(s, name))}
