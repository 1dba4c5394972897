"""Optimisers that skip a step whose gradients are not finite. One such step would spoil the model for good."""

from typing import Any

import torch
from nerfstudio.engine.optimizers import Optimizers


class GuardedOptimizers(Optimizers):
    skipped: Any = 0

    def optimizer_scaler_step_some(self, grad_scaler: Any, param_groups: list[str]) -> None:
        sums = [values.grad.sum() for group in self.parameters.values() for values in group if values.grad is not None]
        # Fused Adam reads this flag on the device, so a GPU is not waited for.
        broken = 1 - torch.stack(sums).sum().isfinite().float()
        for optimizer in self.optimizers.values():
            optimizer.found_inf = broken
        self.skipped = self.skipped + broken
        super().optimizer_scaler_step_some(grad_scaler, param_groups)
