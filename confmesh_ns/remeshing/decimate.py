"""Fewer faces, with the least change in what the photos show."""

from confmesh_ns.remeshing.collapse import Care, Collapser
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import progress_bar

_SHARE = 0.3
"""Each round tries this share of the edges. Less is closer to the best order, and takes more rounds."""
_STALLED = 0.02
"""A round has stalled if it removes less than this share of the faces that are still to go."""


def decimated(draft: Draft, target: int, *, closed: bool = False) -> Draft:
    """The draft with at most `target` faces, unless pinned vertices hold more. A `closed` mesh stays closed."""
    if len(draft.faces) <= target:
        return draft
    collapser, levels = Collapser(draft), [Care.SHAPES, Care.TOPOLOGY, *[Care.NOTHING] * (not closed)]
    with progress_bar("Decimating", len(draft.faces) - target) as report:
        for share, care in ((_SHARE, Care.SHAPES), *((1, care) for care in levels)):
            while (before := len(collapser.draft.faces)) > target:
                collapser.remove_cheap_edges(share, target, care)
                report(len(draft.faces) - len(collapser.draft.faces))
                if before - len(collapser.draft.faces) < _STALLED * (before - target):
                    break
    if not len(collapser.draft.faces) or (closed and len(collapser.draft.faces) > target):
        raise InputError(f"the mesh cannot be made of as few as {target:,} faces. Raise --target-num-faces.")
    return collapser.draft
