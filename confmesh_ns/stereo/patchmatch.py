"""PatchMatch: each node of a grid tries its neighbours' planes and a random one, and polishes the best."""

import math

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import Vector, add_scaled, apply, cross, dot, length, read_vector, scale, write_row
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ONE, TWO, ZERO, Array, f32, maths
from confmesh_ns.kernels.view import NEAR_PLANE
from confmesh_ns.scene.camera import Camera
from confmesh_ns.stereo.greys import Greys
from confmesh_ns.stereo.patch import NO_MATCH, PATCH_FLOATS, Site, correlate, cut_patch, fit, read_warp

_BLANK = f32(-2)
"""The score of a node whose patch has no texture."""


def patch_sites(rays: Tensor, camera: Camera, spacing: float) -> Tensor:
    """[n, 4] rows of `Site` for [3, n] rays, with samples `spacing` pixels of `camera` apart."""
    sites = rays.new_empty(rays.shape[1], 4)
    sites[:, :2], sites[:, 2], sites[:, 3] = rays[:2].T, spacing / camera.fx, spacing / camera.fy
    return sites


def match_planes(
    greys: Greys,
    index: int,
    others: list[int],
    grid: Camera,
    planes: Tensor,
    *,
    spacing: float,
    rounds: int,
    roam: bool,
) -> Tensor:
    """Improves the [nodes, 3] `planes` of photo `index` at the pixels of `grid`, and returns their correlations."""
    sites = patch_sites(grid.rays(planes.device).flatten(1), greys.cameras[index], spacing)
    patches, scores = planes.new_empty(len(planes), PATCH_FLOATS), planes.new_empty(len(planes))
    state = greys.quads, *greys.warps(index, others), sites, patches, planes, scores
    _begin(len(planes), *state)
    generator = torch.Generator(planes.device).manual_seed(torch.initial_seed() + index)
    for _ in range(rounds):
        dice = torch.rand(len(planes), 4, generator=generator, device=planes.device)
        for colour in (0, 1):
            _improve(len(planes), *state, dice, grid.width, colour, roam)
    return scores


@maths
def read_site(sites: Array, i: int) -> Site:
    return Site(sites[i, 0], sites[i, 1], sites[i, 2], sites[i, 3])


@Elementwise
def _begin(
    i: int, quads: Array, warps: Array, starts: Array, sites: Array, patches: Array, planes: Array, scores: Array
) -> None:
    site = read_site(sites, i)
    textured = cut_patch(quads, read_warp(warps, starts, 0), site, patches, i)
    scores[i] = _score(quads, warps, starts, site, read_vector(planes, i), patches, i) if textured else _BLANK


@Elementwise
def _improve(
    i: int,
    quads: Array,
    warps: Array,
    starts: Array,
    sites: Array,
    patches: Array,
    planes: Array,
    scores: Array,
    dice: Array,
    width: int,
    colour: int,
    roam: bool,
) -> None:
    """Nodes of one colour of a chessboard read only from the other, so the order of work does not matter."""
    column, row, height = i % width, i // width, len(planes) // width
    if (column + row) % 2 != colour or scores[i] == _BLANK:
        return
    site, best, best_score = read_site(sites, i), read_vector(planes, i), scores[i]
    for trial in range(7):
        if trial < 4:
            step = 1 if trial % 2 else -1
            across, down = (step, 0) if trial < 2 else (0, step)
            plane = _best_along(planes, scores, column, row, across, down, width, height)
            if _alike(site, plane, best):
                continue
        elif trial < 6:
            if not roam or best_score > f32(0.9):
                continue
            plane = _random_plane(site, best, dice, i, trial == 4)
        else:
            plane = _polish(quads, warps, starts, site, best, best_score, patches, i)
        score = _score(quads, warps, starts, site, plane, patches, i)
        if score > best_score:
            best, best_score = plane, score
    write_row(planes, i, best)
    scores[i] = best_score


@maths
def _score(quads: Array, warps: Array, starts: Array, site: Site, plane: Vector, patches: Array, row: int) -> float:
    """The mean of the three best correlations: the other views may be blocked."""
    inverse_depth = dot(plane, (site.u, site.v, ONE))
    if not f32(0.05) * length(plane) < inverse_depth < ONE / NEAR_PLANE:
        return NO_MATCH
    first = second = third = ZERO
    for k in range(1, len(warps)):
        value = correlate(quads, read_warp(warps, starts, k), site, plane, patches, row)
        first, second, third = max(first, value), max(second, min(first, value)), max(third, min(second, value))
    return (first + second + third) / f32(min(max(len(warps) - 1, 1), 3))


@maths
def _best_along(
    planes: Array, scores: Array, column: int, row: int, across: int, down: int, width: int, height: int
) -> Vector:
    """The best plane among the nodes one, three and five steps away, or the node's own at the border."""
    best, best_score = row * width + column, _BLANK
    for distance in range(1, 6, 2):
        x, y = column + across * distance, row + down * distance
        if 0 <= x < width and 0 <= y < height and scores[y * width + x] > best_score:
            best, best_score = y * width + x, scores[y * width + x]
    return read_vector(planes, best)


@maths
def _alike(site: Site, a: Vector, b: Vector) -> bool:
    """So close that polishing would end at the same place."""
    gap, ray = add_scaled(a, b, -ONE), (site.u, site.v, ONE)
    return abs(dot(gap, ray)) + TWO * (abs(gap[0]) * site.du + abs(gap[1]) * site.dv) < site.du * dot(b, ray)


@maths
def _random_plane(site: Site, near: Vector, dice: Array, i: int, anywhere: bool) -> Vector:
    """A plane at any depth from a tenth of the scene's size outward, or one that is turned and moved from `near`."""
    ray, tilt = (site.u, site.v, ONE), (dice[i, 1] - HALF, dice[i, 2] - HALF, ZERO)
    if anywhere:
        inverse_depth = f32(0.7) * math.tan(f32(1.5) * dice[i, 0])
        normal = add_scaled(ray, tilt, TWO)
    else:
        inverse_depth = dot(near, ray) * (f32(0.9) + f32(0.2) * dice[i, 3])
        normal = add_scaled(near, tilt, length(near))
    return scale(normal, inverse_depth / dot(normal, ray))


@maths
def _polish(
    quads: Array, warps: Array, starts: Array, site: Site, plane: Vector, score: float, patches: Array, row: int
) -> Vector:
    """One Gauss-Newton step over the views that agree."""
    gradient = diagonal = coupling = ZERO, ZERO, ZERO
    for k in range(1, len(warps)):
        found = fit(quads, read_warp(warps, starts, k), site, plane, patches, row)
        weight = max(found.correlation - f32(0.7) * max(score, ZERO), ZERO)
        gradient = add_scaled(gradient, found.gradient, weight)
        # Noise adds curvature that does not resist a step, in the measure that it lowers the correlation.
        weight *= max(found.correlation, f32(0.3))
        diagonal, coupling = add_scaled(diagonal, found.curvature, weight), add_scaled(coupling, found.coupling, weight)
    if not diagonal[0] > ZERO:
        return plane
    unit = ONE / diagonal[0]
    a, b = scale(diagonal, unit), scale(coupling, unit)
    rows = (a[0], b[0], b[1]), (b[0], a[1] + HALF, b[2]), (b[1], b[2], a[2] + HALF)
    adjugate = cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1])
    step = scale(apply(adjugate, gradient), unit / dot(rows[0], adjugate[0]))
    slope_u, slope_v = step[1] / site.du, step[2] / site.dv
    return plane[0] + slope_u, plane[1] + slope_v, plane[2] + step[0] - slope_u * site.u - slope_v * site.v
