"""Where the surface losses weigh more, so that reflections do not dent the surface.

Fine detail fixes a surface, and is left to shape it. Where a photo has less detail than the usual error, what remains
is broad reflections and noise.
"""

import torch

from confmesh_ns.kernels.algebra import dot, read_planes
from confmesh_ns.kernels.elementwise import Pixelwise
from confmesh_ns.kernels.jit import ONE, TWO, ZERO, Array, f32, maths, u64
from confmesh_ns.losses.photometric import usual_confidence
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer.rendering import CONFIDENCE, DEPTH, MAX_CONFIDENCE
from confmesh_ns.scene.camera import Camera

_DETAILED = f32(0.6)
"""Detail of this share of the usual error needs no stiffening. More also smooths faint relief."""
_OUTLINE, _MARGIN = f32(4), 2
"""A step in depth of so many footprints is an outline, and so many pixels beside it are spared. Stiffness across
outlines webs gaps over."""


@torch.no_grad()
def stiffened(sheet: Worksheet, camera: Camera, beta: float, stiffness: float) -> Worksheet:
    """The sheet with its weights raised by up to `stiffness` times. `beta` is the photometric loss's."""
    changes, weights = sheet.weights.new_zeros(2, sheet.pixels), sheet.weights.clone()
    usual, width = usual_confidence(sheet).clamp(max=MAX_CONFIDENCE).view(1), sheet.width
    _measure_changes(sheet.pixels - 2 * width, width, sheet.image, sheet.photo, f32(camera.fx), changes)
    inner = max(sheet.pixels - 2 * (_MARGIN + 1) * width, 0)
    _stiffen(inner, width, sheet.image, changes, usual, f32(beta), f32(stiffness), weights)
    return sheet._replace(weights=weights)


@maths
def _grey(photo: Array, i: int) -> float:
    return dot(read_planes(photo, 0, u64(i)), (f32(1 / 3), f32(1 / 3), f32(1 / 3)))


@Pixelwise
def _measure_changes(
    above: int, column: int, row: int, width: int, image: Array, photo: Array, focal: float, changes: Array
) -> None:
    """The photo's detail, and how surely the depth has an outline, for all rows but the first and the last."""
    i = above + width
    around = _grey(photo, i - 1) + _grey(photo, i + 1) + _grey(photo, above) + _grey(photo, i + width)
    changes[0, u64(i)] = abs(_grey(photo, i) - f32(0.25) * around)
    depth = image[DEPTH, u64(i)]
    step = abs(image[DEPTH, u64(i - 1)] + image[DEPTH, u64(i + 1)] - TWO * depth)
    step += abs(image[DEPTH, u64(above)] + image[DEPTH, u64(i + width)] - TWO * depth)
    outline = min(step * focal / (_OUTLINE * max(depth, f32(1e-3))), ONE)
    changes[1, u64(i)] = outline * outline


@Pixelwise
def _stiffen(
    above: int,
    column: int,
    row: int,
    width: int,
    image: Array,
    changes: Array,
    usual: Array,
    beta: float,
    stiffness: float,
    weights: Array,
) -> None:
    i, detail, outline = above + (_MARGIN + 1) * width, ZERO, ZERO
    for down in range(-_MARGIN, _MARGIN + 1):
        for across in range(-_MARGIN, _MARGIN + 1):
            j = u64(i + down * width + across)
            outline = max(outline, changes[1, j])
            detail += f32(1 / 9) * changes[0, j] if max(abs(down), abs(across)) <= 1 else ZERO
    # The confidence settles at β over the error.
    smooth = max(ONE - detail * usual[0] / (_DETAILED * beta), ZERO)
    # A web across a gap has a low confidence. Were it stiffened, it would never clear.
    fitting = min(image[CONFIDENCE, u64(i)] / usual[0], ONE)
    weights[u64(i)] *= ONE + stiffness * smooth * fitting * (ONE - outline)
