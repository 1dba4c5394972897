"""Growth steered by confidence and held to a budget, pruning, and opacity resets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from gsplat.strategy import Strategy
from gsplat.strategy.ops import duplicate, remove
from torch import Tensor, nn

from confmesh_ns.density.footprints import pixel_footprints
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians, rotation_matrices
from confmesh_ns.settings import DensitySettings

Optimizers = dict[str, torch.optim.Optimizer]
State = dict[str, Any]


@dataclass
class ConfidenceStrategy(Strategy):
    """gsplat's interface for density control, for a run of `steps` over these training `cameras`."""

    settings: DensitySettings
    cameras: Sequence[Camera]
    steps: int

    def initialize_state(self, means: Tensor) -> State:
        """Per Gaussian: `footprints`, and `needs`, the sum of the renderer's probes since the last round."""
        return {"footprints": pixel_footprints(means, self.cameras), "needs": torch.zeros_like(means.detach())}

    def gaussians(self, params: nn.ParameterDict, state: State) -> Gaussians:
        return Gaussians(**params, filter_sizes=state["footprints"] * self.settings.filter_size)

    def step_pre_backward(self, params: nn.ParameterDict) -> None:
        self._means_before = params["means"].detach().clone()

    @torch.no_grad()
    def step_post_backward(
        self, params: nn.ParameterDict, optimizers: Optimizers, state: State, step: int, probe: Tensor
    ) -> None:
        """Call after each optimiser step. `probe` is the [N, 3] gradient of that step's `Rendering.probe`."""
        s, done = self.settings, step + 1
        interval = max(min(s.interval, self.steps // 6), len(self.cameras))
        state["needs"] += probe.nan_to_num(0, 0, 0)
        if s.move_in_pixels:
            params["means"].copy_(self._means_before.lerp_(params["means"], state["footprints"]))
        resets = [round(share * self.steps) for share in s.reset_opacity_at]
        if done % interval == 0:
            recovering = any(0 < done - reset < max(100, len(self.cameras)) for reset in resets)
            if s.grow_from * self.steps <= done <= s.grow_until * self.steps and not recovering:
                self._prune(params, optimizers, state, large_too=any(done > reset for reset in resets))
                if s.grow:
                    self._grow(params, optimizers, state, rounds=int(s.grow_until * self.steps - done) // interval + 1)
            # A last change of filter would come too late to be trained on.
            if done + interval <= self.steps:
                state |= self.initialize_state(params["means"])
        if done in resets:
            self._reset_opacity(params, optimizers, state)
        if s.max_footprints is not None:
            params["scales"].clamp_(max=(s.max_footprints * state["footprints"]).log())

    def _prune(self, params: nn.ParameterDict, optimizers: Optimizers, state: State, *, large_too: bool) -> None:
        useful = params["opacities"][:, 0].sigmoid() >= self.settings.prune_opacity
        if large_too:
            useful &= params["scales"].amax(dim=1).exp() <= self.settings.prune_size
        if useful.any():
            remove(params, optimizers, state, ~useful)

    def _grow(self, params: nn.ParameterDict, optimizers: Optimizers, state: State, rounds: int) -> None:
        s, count = self.settings, len(params["means"])
        assert s.budget is not None
        # The paper's mean over views starves what many photos show, and a sum would starve the background.
        needs = state["needs"][:, :2] / state["needs"][:, 2:].clamp(min=1) ** (1 if s.rule == "paper" else 0.5)
        if s.steer_by_confidence:
            needs = needs * params["confidences"].exp().clamp(max=1)
        if s.region:
            low, high = needs.new_tensor(s.region).view(2, 3)
            needs = needs * ((params["means"] >= low) & (params["means"] <= high)).all(dim=1, keepdim=True)
        signed, absolute = needs.unbind(dim=1)
        if s.rule == "paper":
            wanted = signed >= s.gradient_threshold
            wanted[absolute.topk(int(wanted.sum())).indices] = True
            room = s.budget - count
        else:
            wanted = absolute > 0
            room = min(round(count * (s.budget / count) ** (1 / rounds)) - count, count // 2)
        chosen = torch.zeros_like(wanted)
        chosen[(absolute * wanted).topk(max(min(room, int(wanted.sum())), 0)).indices] = True
        duplicate(params, optimizers, state, chosen)
        parents, children = chosen.nonzero()[:, 0], torch.arange(count, len(params["means"]), device=chosen.device)
        if s.rule == "paper":
            _scatter(params, parents, children, s.clone_below)
        else:
            _halve(params, parents, children)

    def _reset_opacity(self, params: nn.ParameterDict, optimizers: Optimizers, state: State) -> None:
        """It is the filtered opacity that drops to 0.01."""
        ceiling = (0.01 / self.gaussians(params, state).filter_fade()).logit(eps=1e-6)
        params["opacities"].clamp_(max=ceiling)
        for name, moment in optimizers["opacities"].state[params["opacities"]].items():
            if name != "step":
                moment.zero_()


def _scatter(params: nn.ParameterDict, parents: Tensor, children: Tensor, clone_below: float) -> None:
    """Children are drawn from their parent. A large parent is redrawn as well, and both shrink."""
    large = params["scales"][parents].amax(dim=1).exp() > clone_below
    moved = torch.cat([children, parents[large]])
    sizes = params["scales"][moved].exp()
    offsets = rotation_matrices(params["quats"][moved]) @ (sizes * torch.randn_like(sizes))[..., None]
    params["means"][moved] += offsets[..., 0]
    params["scales"][torch.cat([children[large], parents[large]])] -= torch.tensor(1.6).log()


def _halve(params: nn.ParameterDict, parents: Tensor, children: Tensor) -> None:
    """Parent and child share the longest axis, keeping its variance, so that the surface stays where it was."""
    log_length, axis = params["scales"][parents].max(dim=1)
    direction = rotation_matrices(params["quats"][parents])[torch.arange(len(parents)), :, axis]
    offset = 0.8 * log_length.exp()[:, None] * direction
    for half, sign in ((parents, 1), (children, -1)):
        params["means"][half] += sign * offset
        params["scales"][half, axis] += torch.tensor(0.6).log()
