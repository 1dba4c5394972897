"""Some rows of the parameters, with gradients that are as small as they are."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def sparse_rows(rows: Tensor, parameters: Iterable[Tensor]) -> tuple[Tensor, ...]:
    """Each parameter at these distinct `rows`. Its gradient comes back as a sparse tensor."""
    return _Rows.apply(rows, *parameters)


class _Rows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, *parameters: Tensor) -> tuple[Tensor, ...]:
        ctx.rows, ctx.shapes = rows[None], [values.shape for values in parameters]
        return tuple(values.index_select(0, rows) for values in parameters)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        parts = zip(gradients, ctx.shapes)
        return None, *(torch.sparse_coo_tensor(ctx.rows, part, shape, check_invariants=False) for part, shape in parts)
