"""Adam for parameters of which each step sees a few rows.

Plain Adam goes on moving a row by its momentum, and forgets how large its gradients were. So it moves one that is seen
once in 500 steps by 20 times its rate. Here each row keeps its own count of visits, and one that is seldom seen takes
steps that are larger by a bounded factor.
"""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, Array, f32, u64

_MOST_HASTE = 3
"""The bound on that factor, which is the square root of the steps for each visit."""
_FIRST, _SECOND = f32(0.9), f32(0.999)
"""How much of each moment a step keeps."""
_SETTLED = 8192
"""After so many visits the moments need no more correction."""
_TINY = f32(1e-18)
"""Smaller gradients count as none. Their squares would be denormal numbers, which are very slow on a CPU."""


class LazyAdam(torch.optim.Optimizer):
    """Passes over each row whose gradient is all zero, if it is `lazy`. Gradients may be sparse."""

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, eps: float, weight_decay: float = 0, *, lazy: bool = True
    ) -> None:
        super().__init__(parameters, {"lr": lr, "eps": eps, "weight_decay": weight_decay})
        self.lazy = lazy
        self.row_rates: Tensor | None = None
        """[rows, 1] factors on the rate."""

    def gradients(self) -> list[Tensor]:
        """Their dense parts."""
        found = (values.grad for values in self.param_groups[0]["params"] if values.grad is not None)
        return [gradient._values() if gradient.is_sparse else gradient for gradient in found]

    def update(self, check: Tensor) -> None:
        """A step, unless the [1] `check` is not finite. That is read on the device, so a GPU is not waited for."""
        group = self.param_groups[0]
        group["steps"] = group.get("steps", 0) + 1
        numbers = *map(f32, (group["lr"], group["eps"], group["weight_decay"], group["steps"], _MOST_HASTE)), self.lazy
        for values in group["params"]:
            if (gradient := values.grad) is None or not values.numel():
                continue
            if gradient.is_sparse and self.lazy:
                rows, gradient = gradient._indices()[0], gradient._values()
            else:
                rows = torch.arange(len(values), device=values.device)
                if gradient.is_sparse:  # This is faster than `to_dense`.
                    gradient = torch.zeros_like(values).index_add_(0, gradient._indices()[0], gradient._values())
            state, width = self._state_of(values), values.numel() // len(values)
            parts = gradient.contiguous(), values.data, state["exp_avg"], state["exp_avg_sq"]
            rates = check[:0] if self.row_rates is None else self.row_rates.view(-1)
            _update(
                len(rows),
                rows,
                *(part.view(-1, width) for part in parts),
                state["visits"],
                rates,
                _corrections(values.device),
                check,
                *numbers,
            )

    def _state_of(self, values: Tensor) -> dict[str, Any]:
        state = self.state[values]
        if not state:
            state |= {"exp_avg": torch.zeros_like(values), "exp_avg_sq": torch.zeros_like(values)}
        if "visits" not in state:  # A checkpoint of plain Adam has one count for all the rows.
            state["visits"] = values.new_full((len(values),), float(state.pop("step", 0)))
        return state


def step_all(optimizers: Iterable[LazyAdam]) -> Tensor:
    """Steps them, unless a gradient is not finite, which would spoil the model for good. Returns whether it did."""
    optimizers = list(optimizers)
    check = torch.stack([part.sum() for each in optimizers for part in each.gradients()]).sum(dim=0, keepdim=True)
    for optimizer in optimizers:
        optimizer.update(check)
    return check.isfinite()


@cache
def _corrections(device: torch.device) -> Tensor:
    """By the number of visits: the factor that makes up for the moments having begun at zero."""
    visits = torch.arange(_SETTLED + 1, dtype=torch.float64)
    return ((1 - float(_SECOND) ** visits).sqrt() / (1 - float(_FIRST) ** visits)).to(device, torch.float32)


@Elementwise
def _update(
    n: int,
    rows: Array,
    gradients: Array,
    values: Array,
    firsts: Array,
    seconds: Array,
    visits: Array,
    rates: Array,
    corrections: Array,
    check: Array,
    rate: float,
    eps: float,
    decay: float,
    steps: float,
    most_haste: float,
    lazy: bool,
) -> None:
    i, seen = u64(rows[n]), not lazy
    for column in range(values.shape[1]):
        seen |= abs(gradients[n, column]) > _TINY
    if not (seen and abs(check[0]) < f32(3e38)):
        return
    visits[i] += ONE
    rate *= min(max(math.sqrt(steps / visits[i]), ONE), most_haste) if lazy else ONE
    rate *= (rates[i] if len(rates) else ONE) * corrections[u64(min(visits[i], f32(_SETTLED)))]
    for column in range(values.shape[1]):
        gradient = gradients[n, column] + decay * values[i, column]
        first = _FIRST * firsts[i, column] + (ONE - _FIRST) * gradient
        second = _SECOND * seconds[i, column] + (ONE - _SECOND) * gradient * gradient
        firsts[i, column], seconds[i, column] = first, second
        values[i, column] -= rate * first / (math.sqrt(second) + eps)
