"""Growth steered by confidence and held to a budget, pruning, and opacity resets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from gsplat.strategy import Strategy
from gsplat.strategy.ops import duplicate, remove
from torch import Tensor, nn

from confmesh_ns.density import mcmc
from confmesh_ns.density.footprints import pixel_footprints
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ZERO, Array, f32
from confmesh_ns.renderer.culling import Culled
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import TRAINED, Gaussians, rotation_matrices
from confmesh_ns.settings import DensitySettings
from confmesh_ns.training.rows import sparse_rows

type Optimizers = dict[str, Any]
type State = dict[str, Any]


@dataclass
class ConfidenceStrategy(Strategy):
    """gsplat's interface for density control, for a run of `steps` over these training `cameras`."""

    settings: DensitySettings
    cameras: Sequence[Camera]
    steps: int
    _culled: Culled | None = None

    def initialize_state(self, means: Tensor) -> State:
        """Per Gaussian: `footprints`, and `needs`, the sum of the renderer's probes since the last round."""
        return {"footprints": pixel_footprints(means, self.cameras), "needs": torch.zeros_like(means.detach())}

    def gaussians(self, params: nn.ParameterDict, state: State) -> Gaussians:
        return Gaussians(**params, filter_sizes=state["footprints"] * self.settings.filter_size)

    def in_view(self, params: nn.ParameterDict, state: State, camera: int) -> Gaussians:
        """The Gaussians for a step from this camera. The index's margin allows for how they move within a round."""
        self._culled = self._culled or Culled(self.gaussians(params, state), self.cameras)
        self._rows = self._culled.rows(camera)
        self._footprints = state["footprints"].index_select(0, self._rows)
        trained = sparse_rows(self._rows, (params[name] for name in TRAINED))
        return Gaussians._make([*trained, self._footprints * self.settings.filter_size])

    def penalties(self, in_view: Gaussians) -> dict[str, Tensor]:
        """The losses that the rule adds."""
        return {"mcmc": mcmc.penalty(in_view)} if self.settings.rule == "mcmc" else {}

    def step_pre_backward(self, optimizers: Optimizers, state: State) -> None:
        optimizers["means"].row_rates = state["footprints"] if self.settings.move_in_pixels else None

    @torch.no_grad()
    def step_post_backward(
        self, params: nn.ParameterDict, optimizers: Optimizers, state: State, step: int, probe: Tensor
    ) -> None:
        """Call after each optimiser step. `probe` is the gradient of `Rendering.probe` for the Gaussians in view."""
        s, done = self.settings, step + 1
        interval = max(min(s.interval, self.steps // 6), len(self.cameras))
        limit = f32(s.max_footprints or math.inf)
        _record(len(probe), self._rows, probe, self._footprints, limit, state["needs"], params["scales"].data)
        if s.flat:  # The 3D filter would fade a thinner one.
            params["scales"][self._rows, 2] = (max(2 * s.filter_size, 0.02) * self._footprints[:, 0]).log()
        if s.rule == "mcmc":
            mcmc.wander(params, self._rows, 1 - done / self.steps)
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
            self._culled = None
        if done in resets:
            self._reset_opacity(params, optimizers, state)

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
        if s.rule == "mcmc":
            needs = mcmc.chances(params)[:, None].expand(-1, 2)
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
        elif s.rule == "mcmc":
            mcmc.share(params, parents, children)
        else:
            _halve(params, parents, children)

    def _reset_opacity(self, params: nn.ParameterDict, optimizers: Optimizers, state: State) -> None:
        """It is the filtered opacity that drops to 0.01."""
        ceiling = (0.01 / self.gaussians(params, state).filter_fade()).logit(eps=1e-6)
        params["opacities"].clamp_(max=ceiling)
        for moment in optimizers["opacities"].state[params["opacities"]].values():
            moment.zero_()


@Elementwise
def _record(n: int, rows: Array, probe: Array, footprints: Array, limit: float, needs: Array, scales: Array) -> None:
    """Adds a Gaussian's probe to its needs, and holds its size to the `limit` in footprints."""
    for axis in range(3):
        needs[rows[n], axis] += probe[n, axis] if probe[n, axis] < f32(3e38) else ZERO
        scales[rows[n], axis] = min(scales[rows[n], axis], math.log(limit * footprints[n, 0]))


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
