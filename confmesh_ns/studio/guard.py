"""Optimisers that skip a step whose gradients are not finite. One such step would spoil the model for good."""

from typing import Any

import torch
from nerfstudio.engine.optimizers import Optimizers


class GuardedOptimizers(Optimizers):
    skipped: Any = 0

    def optimizer_scaler_step_some(self, grad_scaler: Any, param_groups: list[str]) -> None:
        # Density control replaces the parameters, and only the optimisers themselves know the new ones.
        groups = (optimizer.param_groups[0]["params"] for optimizer in self.optimizers.values())
        sums = [values.grad.sum() for group in groups for values in group if values.grad is not None]
        # Fused Adam reads this flag on the device, so a GPU is not waited for.
        broken = 1 - torch.stack(sums).sum().isfinite().float()
        for optimizer in self.optimizers.values():
            optimizer.found_inf = broken
        self.skipped = self.skipped + broken
        super().optimizer_scaler_step_some(grad_scaler, param_groups)
