"""The GPU's loops around the ray maths.

A block is a single warp, on half a tile. Its barriers are then nearly free, each half ends as soon as its own rays do,
and no warp intrinsics are needed, so the simulator runs the very same kernels.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import write_row
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.gpu import CudaKernel, cuda, device_function
from confmesh_ns.kernels.jit import ONE, ZERO, Array, i32, maths
from confmesh_ns.kernels.view import View, pixel_ray, read_view
from confmesh_ns.renderer.coverage import TILE, tile_columns, tile_count
from confmesh_ns.renderer.depth import MAX_ITERATIONS, Crossing, Search, attenuate, note_crossing, refine, start_search
from confmesh_ns.renderer.ray import (
    GEOMETRY_CHANNELS,
    OPAQUE,
    Replay,
    blend,
    blend_backward,
    empty_pixel,
    meet,
    read_pixel,
    start_replay,
)
from confmesh_ns.renderer.splat import GRADIENT_FLOATS, SPLAT_FLOATS, Splat, read_splat
from confmesh_ns.scene.camera import Camera

WARP = 32
KEPT_HITS = 48
"""A ray keeps this many hits for its depth search, and works out any more again."""

_PARTS = TILE * TILE // WARP
_DEPTH = Splat._fields.index("depth")
_SHARE_FLOATS = GRADIENT_FLOATS + 1  # An odd row length puts each lane's row in different banks.


class Tiles(NamedTuple):
    starts: Tensor
    """Where each tile's Splats begin in `members`, and one more for the end."""
    members: Tensor
    """Gaussians' indices, front to back within each tile."""
    slots: Tensor
    """Where each Gaussian's rows of the gradient table begin. It has one if it is in view."""
    across: int


def sort_into_tiles(camera: Camera, views: Tensor, splats: Tensor, rows: Tensor) -> Tiles:
    """Lists Splats by depth, then sorts that list by tile alone: short keys make for a fast radix sort."""
    across, down = tile_count(camera.width), tile_count(camera.height)
    order = splats[:, _DEPTH].argsort(stable=True)
    ends, slots = order.new_zeros(len(rows) + 1), order.new_zeros(len(rows) + 1)
    torch.cumsum(rows[:, 1] > 0, dim=0, out=slots[1:])
    unused = rows.new_empty(1)
    _list_tiles(len(rows), order, views, splats, rows, across, ends, False, unused, unused)
    total = int(ends.cumsum_(dim=0)[-1])  # The only wait for the device in a step.
    keys, members = rows.new_full((total,), across * down), rows.new_zeros(total)
    if total:
        _list_tiles(len(rows), order, views, splats, rows, across, ends, True, keys, members)
    keys, by_tile = (keys.short() if across * down < 2**15 else keys).sort(stable=True)
    starts = torch.searchsorted(keys, torch.arange(across * down + 1, dtype=keys.dtype, device=keys.device))
    return Tiles(starts, members[by_tile], slots, across)


def draw(views: Tensor, splats: Tensor, tiles: Tiles, image: Tensor) -> None:
    arguments = views, splats, tiles.starts, tiles.members, tiles.across, image.flatten(1)
    kernel = _draw_geometry if len(image) == GEOMETRY_CHANNELS else _draw_colour
    kernel(image.device, _blocks(tiles), WARP, arguments)


def draw_backward(views: Tensor, splats: Tensor, tiles: Tiles, image: Tensor, d_image: Tensor) -> Tensor:
    gradients = splats.new_zeros(len(splats), GRADIENT_FLOATS)
    arguments = views, splats, *tiles, image.flatten(1), d_image.flatten(1), gradients
    kernel = _replay_geometry if len(image) == GEOMETRY_CHANNELS else _replay_colour
    kernel(image.device, _blocks(tiles), WARP, arguments)
    return gradients


def _blocks(tiles: Tiles) -> int:
    return _PARTS * (len(tiles.starts) - 1)


@Elementwise
def _list_tiles(
    rank: int,
    order: Array,
    views: Array,
    splats: Array,
    rows: Array,
    across: int,
    ends: Array,
    counted: bool,
    keys: Array,
    members: Array,
) -> None:
    """Counts a Splat's tiles, or lists them from `ends[rank]` on. One kernel does both, so that they round alike."""
    i, listed = order[rank], 0
    for row in range(rows[i, 0], rows[i, 0] + rows[i, 1]):
        first, count = tile_columns(read_splat(splats, i), read_view(views, 0), row)
        if counted:
            start = ends[rank] + listed
            for k in range(min(count, ends[rank + 1] - start)):
                keys[start + k], members[start + k] = row * across + first + k, i
        listed += count
    if not counted:
        ends[rank + 1] = listed


@maths
def _locate(view: View, across: int, block: int, lane: int) -> tuple[int, float, float]:
    """A thread's pixel, which is −1 past the image's edge, and its ray."""
    tile, place = block // _PARTS, block % _PARTS * WARP + lane
    column, row = tile % across * TILE + place % TILE, tile // across * TILE + place // TILE
    u, v = pixel_ray(view, column, row)
    return row * int(view.width) + column if column < int(view.width) and row < int(view.height) else -1, u, v


@device_function
def _stage(splats: Array, members: Array, first: int, end: int, indices: Array, staged: Array) -> int:
    """Copies the next Splats to shared memory, two whole rows at a time, and returns their count."""
    lane, count = cuda.threadIdx.x, i32(min(end - first, WARP))
    if lane < count:
        indices[lane] = members[first + lane]
    cuda.syncthreads()
    for k in range(lane // SPLAT_FLOATS, count, WARP // SPLAT_FLOATS):
        staged[k, lane % SPLAT_FLOATS] = splats[indices[k], lane % SPLAT_FLOATS]
    cuda.syncthreads()
    return count


@device_function
def _draw(
    geometry: bool, views: Array, splats: Array, starts: Array, members: Array, across: int, image: Array
) -> None:
    indices = cuda.shared.array(WARP, np.int32)
    staged = cuda.shared.array((WARP, SPLAT_FLOATS), np.float32)
    hits = cuda.local.array((KEPT_HITS, 3), np.float32)
    i, u, v = _locate(read_view(views, 0), across, cuda.blockIdx.x, cuda.threadIdx.x)
    tile = cuda.blockIdx.x // _PARTS
    end = starts[tile + 1]
    pixel, crossing = empty_pixel(), Crossing(ONE, ONE, ONE)
    kept, rest, rest_transmittance = 0, end, ZERO
    for first in range(starts[tile], end, WARP):
        if not cuda.syncthreads_or(i32(i >= 0 and pixel.transmittance >= OPAQUE)):
            break
        for k in range(_stage(splats, members, first, end, indices, staged)):
            splat = read_splat(staged, k)
            hit = meet(splat, u, v, pixel.transmittance)
            if hit.alpha > ZERO:
                if geometry:
                    crossing = note_crossing(crossing, pixel.transmittance, hit)
                    if kept < KEPT_HITS:
                        write_row(hits, kept, (hit.alpha, hit.depth, hit.precision))
                        kept += 1
                    elif rest == end:
                        rest, rest_transmittance = first + k, pixel.transmittance
                pixel = blend(pixel, splat, hit, u, v, geometry)
    if i < 0:
        return
    for channel in range(GEOMETRY_CHANNELS - 2):
        if channel < len(image):
            image[channel, i] = pixel[channel]
    if geometry:
        search = start_search(crossing, pixel.transmittance)
        search = _solve_depth(search, hits, kept, splats, members, rest, end, rest_transmittance, u, v)
        image[GEOMETRY_CHANNELS - 2, i], image[GEOMETRY_CHANNELS - 1, i] = search.depth, search.softness


@maths
def _solve_depth(
    search: Search,
    hits: Array,
    kept: int,
    splats: Array,
    members: Array,
    rest: int,
    end: int,
    rest_transmittance: float,
    u: float,
    v: float,
) -> Search:
    for _ in range(MAX_ITERATIONS):
        if search.stride == ZERO:
            break
        trial, slope, transmittance = ONE, ZERO, rest_transmittance
        for k in range(kept):
            trial, slope = attenuate(trial, slope, search.depth, hits[k, 0], hits[k, 1], hits[k, 2])
        for member in range(rest, end):
            if transmittance < OPAQUE:
                break
            hit = meet(read_splat(splats, members[member]), u, v, transmittance)
            trial, slope = attenuate(trial, slope, search.depth, hit.alpha, hit.depth, hit.precision)
            transmittance -= hit.alpha * transmittance
        search = refine(search, trial, slope)
    return search


@device_function
def _replay(
    geometry: bool,
    views: Array,
    splats: Array,
    starts: Array,
    members: Array,
    slots: Array,
    across: int,
    image: Array,
    d_image: Array,
    gradients: Array,
) -> None:
    indices = cuda.shared.array(WARP, np.int32)
    staged = cuda.shared.array((WARP, SPLAT_FLOATS), np.float32)
    shares = cuda.shared.array((WARP, _SHARE_FLOATS), np.float32)
    lane, tile = cuda.threadIdx.x, cuda.blockIdx.x // _PARTS
    i, u, v = _locate(read_view(views, 0), across, cuda.blockIdx.x, lane)
    d = read_pixel(d_image, max(i, 0), geometry)
    ray = start_replay(read_pixel(image, max(i, 0), geometry), d) if i >= 0 else Replay(ZERO, ZERO, ZERO, ZERO)
    end = starts[tile + 1]
    for first in range(starts[tile], end, WARP):
        if not cuda.syncthreads_or(i32(ray.transmittance >= OPAQUE)):
            break
        for k in range(_stage(splats, members, first, end, indices, staged)):
            splat = read_splat(staged, k)
            hit = meet(splat, u, v, ray.transmittance)
            if not cuda.syncthreads_or(i32(hit.alpha > ZERO)):
                continue
            ray, gradient = blend_backward(ray, d, splat, hit, u, v, geometry)
            # Lanes write rows and then sum columns, so the warp's whole gradient takes one atomic instruction.
            write_row(shares, lane, gradient)
            cuda.syncthreads()
            if lane < GRADIENT_FLOATS:
                total = ZERO
                for other in range(WARP):
                    total += shares[other, lane]
                cuda.atomic.add(gradients, (slots[indices[k]], lane), total)


# With and without geometry are separate kernels, so that the lighter one needs fewer registers.


@CudaKernel
def _draw_colour(arguments: tuple[Array, ...]) -> None:
    _draw(False, *arguments)


@CudaKernel
def _draw_geometry(arguments: tuple[Array, ...]) -> None:
    _draw(True, *arguments)


@CudaKernel
def _replay_colour(arguments: tuple[Array, ...]) -> None:
    _replay(False, *arguments)


@CudaKernel
def _replay_geometry(arguments: tuple[Array, ...]) -> None:
    _replay(True, *arguments)
