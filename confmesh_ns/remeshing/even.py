"""Triangles of a chosen size and a good shape."""

import numpy as np

from confmesh_ns.remeshing.collapse import Collapser
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.remeshing.flip import flip_edges
from confmesh_ns.remeshing.split import split_long_edges

_SETTLED = 0.97
"""Rounds of collapses end with one that leaves this share of the faces. More removes a few more slivers, in more
rounds."""


def without_short_edges(draft: Draft, length: float, tolerance: float) -> Draft:
    """Removes edges under `length` and slivers, but only where the surface moves less than `tolerance` footprints."""
    collapser, before = Collapser(draft), np.inf
    while len(collapser.draft.faces) < _SETTLED * before:
        before = len(collapser.draft.faces)
        collapser.remove_short_edges(np.full(len(collapser.draft.vertices), length, np.float32), tolerance)
    return flip_edges(flip_edges(collapser.draft, tolerance), tolerance)


def without_long_edges(draft: Draft, lengths: np.ndarray, tolerance: float) -> Draft:
    """Halves the edges that are over the [V] `lengths` once, and mends the shapes that this leaves."""
    return flip_edges(split_long_edges(draft, lengths.astype(np.float32)), tolerance)
