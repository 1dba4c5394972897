"""The method as a nerfstudio model: seed, render, losses, density control."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from nerfstudio.cameras.camera_optimizers import CameraOptimizerConfig
from nerfstudio.cameras.cameras import Cameras
from nerfstudio.models.splatfacto import SH2RGB, SplatfactoModel
from torch import Tensor, nn

from confmesh_ns.capture.survey import Survey
from confmesh_ns.density.imported import imported_seeds
from confmesh_ns.density.seeds import first_gaussians, round_seeds
from confmesh_ns.density.strategy import ConfidenceStrategy
from confmesh_ns.losses import Objective
from confmesh_ns.losses.custom import TrainingStep, custom_terms
from confmesh_ns.meshing.mask import Mask
from confmesh_ns.patches.viewer_interrupts import uninterrupted
from confmesh_ns.planning.devices import choose_device
from confmesh_ns.renderer import render
from confmesh_ns.renderer.rendering import MAX_CONFIDENCE
from confmesh_ns.scene.gaussians import TRAINED, Gaussians
from confmesh_ns.scene.originals import Originals
from confmesh_ns.scene.photo import Photo
from confmesh_ns.studio.cameras import from_nerfstudio
from confmesh_ns.studio.checkpoints import Extras, gaussian_count
from confmesh_ns.studio.images import display_images
from confmesh_ns.studio.metrics import image_metrics
from confmesh_ns.studio.viewer import ViewerHooks
from confmesh_ns.system.errors import InputError

if TYPE_CHECKING:
    from confmesh_ns.studio.config import ConfmeshModelConfig


class ConfmeshModel(SplatfactoModel):
    config: ConfmeshModelConfig

    def populate_modules(self) -> None:
        """Starts without Gaussians: they come from `seed` or from a checkpoint."""
        choose_device(torch.device(self.kwargs["device"]).type)
        metadata = self.kwargs["metadata"]
        photos: list[Photo] = metadata["photos"]()
        self.find_originals: Callable[[], Originals] = metadata["originals"]
        self.survey: Survey = metadata["survey"]
        self.masks = [Mask.of(photo) for photo in photos]
        self.viewer_hooks = ViewerHooks()
        none = round_seeds(torch.empty(0, 3), torch.empty(0, 3), self.config.sh_degree)
        self.gauss_params = nn.ParameterDict({name: getattr(none, name) for name in TRAINED})
        self.objective = Objective(self.config.losses, self.num_train_data, self.survey.photo_numbers)
        self.strategy = ConfidenceStrategy(self.config.density, self.survey.cameras, self.config.steps)
        self.strategy_state = {"footprints": none.filter_sizes, "needs": none.means}
        self.step = 0
        # What nerfstudio's viewer and exporters expect of any splat model.
        self.camera_optimizer = CameraOptimizerConfig(mode="off").setup(num_cameras=self.num_train_data, device="cpu")
        self.crop_box = None
        self.background_color = torch.zeros(3)

    def seed(self, photos: Sequence[Photo]) -> None:
        config = self.config
        points, colours = (values.to(self.device) for values in self.seed_points or ())
        assert config.density.budget is not None
        if splat := config.seeds.splat:
            from confmesh_ns.capture.splats import read_splats

            data = self.kwargs["metadata"]["data"]
            seeds = read_splats(splat, config.seeds.splat_transform, data, self.survey.frame, config.sh_degree)
            seeds = imported_seeds(seeds.to(self.device), photos, config.density.budget)
        else:
            seeds = first_gaussians(
                photos, points, colours / 255, config.seeds, config.density.budget, config.sh_degree
            )
        for name in TRAINED:
            self.gauss_params[name].data = getattr(seeds, name).contiguous()
        self.strategy_state = self.strategy.initialize_state(seeds.means)
        self.objective.start(photos, self.gaussians)

    @property
    def gaussians(self) -> Gaussians:
        return self.strategy.gaussians(self.gauss_params, self.strategy_state)

    @property
    def progress(self) -> float:
        return self.step / self.config.steps

    def get_outputs(self, camera: Any) -> dict[str, Any]:
        if not self.training:
            return self.get_outputs_for_camera(camera)
        view = self.survey.cameras[index := camera.metadata["cam_idx"]]
        if self.progress < self.config.half_size_until:
            view = view.shrunk(2)
        sh_degree = int(min(self.progress / max(self.config.sh_degree_every, 1e-9), 3))
        geometry = self.objective.needs_geometry(self.progress) or bool(self.config.custom_losses)
        gaussians = self.strategy.in_view(self.gauss_params, self.strategy_state, index)
        rendering = render(gaussians, view, geometry=geometry, sh_degree=sh_degree, least_alpha=self.config.least_alpha)
        self.probe = rendering.probe
        self.strategy.step_pre_backward(self.optimizers, self.strategy_state)
        return {"rendering": rendering, "camera": view, "penalties": self.strategy.penalties(gaussians)}

    def get_loss_dict(
        self, outputs: dict[str, Any], batch: dict[str, Any], metrics_dict: Any = None
    ) -> dict[str, Tensor]:
        if not self.training:
            return {"l1": (outputs["rgb"] - self.get_gt_img(batch["image"])).abs().mean()}
        rendering, camera, photo, index = outputs["rendering"], outputs["camera"], batch["photo"], batch["image_idx"]
        loss, terms = self.objective(rendering, camera, photo, index, self.progress)
        further = outputs["penalties"]
        if losses := self.config.custom_losses:
            colours, valid = photo.image(camera, self.device)
            step = TrainingStep(self.gaussians, rendering, camera, colours, valid, index, self.progress)
            further = further | custom_terms(losses, step)
        loss, terms = sum(further.values(), loss), terms | further
        metrics_dict |= {name: value.detach() for name, value in terms.items()}
        return {"loss": loss}

    def step_post_backward(self, step: int) -> None:
        self.strategy.step_post_backward(self.gauss_params, self.optimizers, self.strategy_state, step, self.probe.grad)

    def get_param_groups(self) -> dict[str, list[nn.Parameter]]:
        return {name: [values] for name, values in self.gauss_params.items()} | self.objective.parameter_groups()

    # Looking at the model, which changes nothing in it.

    @uninterrupted()
    @torch.no_grad()
    def get_outputs_for_camera(self, camera: Cameras, obb_box: Any = None) -> dict[str, Tensor]:
        hooks = self.viewer_hooks
        view = from_nerfstudio(hooks.drawable(camera) if hooks.is_drawing else camera)
        gaussians, background = self.gaussians, self.objective.background(view, self.device)
        if hooks.is_drawing and hooks.panel.shows_mesh:
            gaussians, background = gaussians.select(torch.arange(0)), torch.full_like(background, 0.15)
        elif obb_box is not None:
            gaussians = gaussians.select(obb_box.within(gaussians.means).view(-1))
            background = self.background_color.to(self.device)[:, None, None]
        images = display_images(render(gaussians, view), view, background)
        if not hooks.is_drawing:
            return images
        return hooks.coloured(images, self.gauss_params["confidences"].median().exp().clamp(max=MAX_CONFIDENCE))

    def get_rgba_image(self, outputs: dict[str, Tensor], output_name: str = "rgb") -> Tensor:
        cover = outputs["accumulation"]
        colour = (outputs[output_name] - (1 - cover) * outputs["background"]) / cover.clamp(min=1e-6)
        return torch.cat([colour.clamp(0, 1), cover], dim=2)

    def get_metrics_dict(self, outputs: dict[str, Any], batch: dict[str, Any]) -> dict[str, Any]:
        return {"gaussian_count": self.num_points}

    def get_image_metrics_and_images(
        self, outputs: dict[str, Tensor], batch: dict[str, Any]
    ) -> tuple[dict[str, float], dict[str, Tensor]]:
        photo = batch["photo"].to(self.device)
        metrics = image_metrics(outputs["rgb"], photo, colour_corrected=self.config.color_corrected_metrics)
        return metrics, {"img": torch.cat([photo.pixels / 255, outputs["rgb"]], dim=1)}

    # What `ns-export gaussian-splat` reads, with the 3D filter baked in.

    @property
    def scales(self) -> Tensor:
        return self.gaussians.filtered_scales().log()

    @property
    def opacities(self) -> Tensor:
        return self.gaussians.filtered_opacities().logit(eps=1e-7)

    @property
    def shs_0(self) -> Tensor:
        return self.features_dc

    @property
    def colors(self) -> Tensor:
        return SH2RGB(self.features_dc)

    # Checkpoints.

    def get_extra_state(self) -> dict[str, Any]:
        return Extras(self.survey, self.strategy_state, self.gaussians.filter_sizes, self.masks).to_state()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        saved = Extras.from_state(state)
        self.survey.require_same_poses(saved.survey)
        self.strategy_state = {name: values.to(self.device) for name, values in saved.strategy.items()}

    def load_state_dict(self, state: dict[str, Any], **kwargs: Any) -> Any:  # type: ignore[override]
        # The optimisers already hold these parameters, so they are resized and not replaced.
        for values in self.gauss_params.values():
            values.data = values.new_empty(gaussian_count(state), *values.shape[1:])
        try:
            return nn.Module.load_state_dict(self, state, strict=True)
        except RuntimeError as error:  # nerfstudio would swallow it, and go on with half a model.
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"the checkpoint was trained with other settings. {cause}") from error

    def update_to_step(self, step: int) -> None:
        self.step = step
