"""Optimisers that skip a step whose gradients are not finite. One such step would spoil the model for good."""

from typing import Any

from nerfstudio.engine.optimizers import Optimizers

from confmesh_ns.training.adam import step_all


class GuardedOptimizers(Optimizers):
    skipped: Any = 0

    def optimizer_scaler_step_some(self, grad_scaler: Any, param_groups: list[str]) -> None:
        self.skipped = self.skipped + ~step_all(self.optimizers[name] for name in param_groups)

    def zero_grad_some(self, param_groups: list[str]) -> None:
        for name in param_groups:  # The optimisers' own method takes ten times as long.
            for values in self.optimizers[name].param_groups[0]["params"]:
                values.grad = None
