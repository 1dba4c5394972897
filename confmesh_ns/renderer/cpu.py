"""The CPU's loops around the ray maths. A tile's 64 pixels are the lanes of vector instructions."""

from typing import NamedTuple

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor

from confmesh_ns.kernels.algebra import write_row
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, ZERO, Array, CpuKernel, cpu_routine, i32, maths, stack_floats, u64
from confmesh_ns.kernels.view import pixel_ray, read_view
from confmesh_ns.renderer.coverage import TILE, tile_columns, tile_count
from confmesh_ns.renderer.depth import MAX_ITERATIONS, Crossing, Search, attenuate, note_crossing, refine, start_search
from confmesh_ns.renderer.ray import (
    GEOMETRY_CHANNELS,
    OPAQUE,
    Pixel,
    Replay,
    blend,
    blend_backward,
    empty_pixel,
    meet,
    meets,
    start_replay,
)
from confmesh_ns.renderer.splat import (
    GRADIENT_FLOATS,
    Splat,
    SplatGradient,
    add_gradients,
    no_gradient,
    read_gradient,
    read_splat,
)
from confmesh_ns.scene.camera import Camera

LANES = TILE * TILE
STRIP = 16
"""Lanes in the widest vector, and in two rows of a tile. A Splat is worked out only on the strips that it meets."""
_STRIPS = LANES // STRIP
_BATCH = 16
_STRIP_BIT = (1 << np.arange(LANES) // STRIP).astype(np.int32)
# For each set of strips as bits, the lanes from its first to its last.
_FIRST_LANE = np.array([STRIP * max((bits & -bits).bit_length() - 1, 0) for bits in range(2**_STRIPS)], np.uint8)
_END_LANE = np.array([STRIP * bits.bit_length() for bits in range(2**_STRIPS)], np.uint8)

# A tile's working values lie on the stack, one run of LANES floats per value. These are the first runs of each group.
_RAY, _PIXEL = 0, 2
_CROSSING = _SEARCH = _REPLAY = _PIXEL + GEOMETRY_CHANNELS
_TRIAL = _SEARCH + len(Search._fields)
_STACK = (_TRIAL + 2) * LANES


class Tiles(NamedTuple):
    starts: Tensor
    """Where each tile's Splats begin in `members`, and one more for the end."""
    members: Tensor
    """Gaussians' indices, front to back within each tile."""
    strips: Tensor
    """For each member, the strips that it met as bits. `draw` finds them."""
    slots: Tensor
    """Where each Gaussian's rows of the gradient table begin. It has one for each row of tiles that it spans, and a
    row of tiles belongs to one thread, so sums need no locks and are the same on any number of cores."""
    rows: Tensor
    across: int


def sort_into_tiles(camera: Camera, views: Tensor, splats: Tensor, rows: Tensor) -> Tiles:
    across, down = tile_count(camera.width), tile_count(camera.height)
    slots = torch.zeros(len(rows) + 1, dtype=torch.int64)
    torch.cumsum(rows[:, 1], dim=0, out=slots[1:])
    spans = torch.empty(int(slots[-1]), 2, dtype=torch.int32)
    _find_spans(len(rows), views, splats, rows, slots, spans)

    # Positive floats order as their bits do, and numpy sorts plain integers far faster than it argsorts.
    visible = np.flatnonzero(rows.numpy()[:, 1])
    order = np.sort(splats.numpy().view(np.int32)[visible, 2].astype(np.int64) << 32 | visible) & 0xFFFFFFFF

    ends = torch.zeros(across * down + 1, dtype=torch.int64)
    members = torch.empty(int(spans[:, 1].sum()), dtype=torch.int32)
    _deal(visible, rows, slots, spans, across, ends[1:], members[:0], numba.get_num_threads())
    starts = ends.cumsum(dim=0)
    _deal(order, rows, slots, spans, across, starts[:-1].clone(), members, numba.get_num_threads())
    return Tiles(starts, members, torch.zeros(len(members), dtype=torch.uint8), slots, rows, across)


def draw(views: Tensor, splats: Tensor, tiles: Tiles, image: Tensor) -> None:
    longest = int(tiles.starts.diff().max())
    _draw(
        views, splats, tiles.starts, tiles.members, tiles.strips, tiles.across, image, longest, numba.get_num_threads()
    )


def draw_backward(views: Tensor, splats: Tensor, tiles: Tiles, image: Tensor, d_image: Tensor) -> Tensor:
    gradients = torch.zeros(int(tiles.slots[-1]), GRADIENT_FLOATS)
    _draw_backward(views, splats, *tiles, image, d_image, gradients, numba.get_num_threads())
    return gradients


@Elementwise
def _find_spans(i: int, views: Array, splats: Array, rows: Array, slots: Array, spans: Array) -> None:
    for k in range(rows[i, 1]):
        first, count = tile_columns(read_splat(splats, i), read_view(views, 0), rows[i, 0] + k)
        spans[slots[i] + k, 0], spans[slots[i] + k, 1] = first, count


@CpuKernel
def _deal(
    order: Array, rows: Array, slots: Array, spans: Array, across: int, cursors: Array, members: Array, threads: int
) -> None:
    """Advances each tile's cursor once per Splat, and lists the Splat there unless `members` is empty."""
    down = len(cursors) // across
    for thread in prange(threads):
        top, bottom = down * thread // threads, down * (thread + 1) // threads
        for i in order:
            for row in range(max(rows[i, 0], top), min(rows[i, 0] + rows[i, 1], bottom)):
                slot = slots[i] + row - rows[i, 0]
                first = row * across + spans[slot, 0]
                for tile in range(first, first + spans[slot, 1]):
                    if len(members):
                        members[cursors[tile]] = i
                    cursors[tile] += 1


@CpuKernel
def _draw(
    views: Array,
    splats: Array,
    starts: Array,
    members: Array,
    strips: Array,
    across: int,
    image: Array,
    longest: int,
    threads: int,
) -> None:
    down = (len(starts) - 1) // across
    for thread in prange(threads):
        hits, listed = np.empty((longest, 3 * LANES), np.float32), np.empty(longest + 1, np.uint32)
        for row in range(np.int64(thread), down, threads):
            for column in range(across):
                first, end = starts[row * across + column], starts[row * across + column + 1]
                _draw_tile(views, splats, members[first:end], strips[first:end], column, row, hits, listed, image)


@CpuKernel
def _draw_backward(
    views: Array,
    splats: Array,
    starts: Array,
    members: Array,
    strips: Array,
    slots: Array,
    rows: Array,
    across: int,
    image: Array,
    d_image: Array,
    gradients: Array,
    threads: int,
) -> None:
    down = (len(starts) - 1) // across
    for thread in prange(threads):
        for row in range(np.int64(thread), down, threads):
            for column in range(across):
                first, end = starts[row * across + column], starts[row * across + column + 1]
                _draw_tile_backward(
                    views,
                    splats,
                    members[first:end],
                    strips[first:end],
                    column,
                    row,
                    slots,
                    rows,
                    image,
                    d_image,
                    gradients,
                )


@cpu_routine
def _draw_tile(
    views: Array,
    splats: Array,
    members: Array,
    strips: Array,
    column: int,
    row: int,
    hits: Array,
    listed: Array,
    image: Array,
) -> None:
    lanes = stack_floats(_STACK)
    _aim(lanes, views, column, row)
    for lane in range(LANES):
        _put(lanes, _PIXEL, lane, empty_pixel())
        _put(lanes, _CROSSING, lane, (ONE, ONE, ONE))
    if len(image) == GEOMETRY_CHANNELS:
        count = _blend_tile(lanes, splats, members, strips, hits, True)
        for strip in range(_STRIPS):
            _solve_depth(lanes, hits, strips, count, strip, listed)
    else:
        _blend_tile(lanes, splats, members, strips, hits, False)
    height, width = min(TILE, image.shape[1] - row * TILE), min(TILE, image.shape[2] - column * TILE)
    for channel in range(len(image)):
        for y in range(height):
            for x in range(width):
                image[channel, u64(row * TILE + y), u64(column * TILE + x)] = _get(
                    lanes, _PIXEL + channel, y * TILE + x
                )


@maths
def _blend_tile(lanes: Array, splats: Array, members: Array, strips: Array, hits: Array, geometry: bool) -> int:
    """Blends until every ray has ended, and returns how many Splats that took. Keeps the hits for the depth search."""
    for k in range(len(members)):
        # A batch at a time, so that the processor knows each Splat's strips well before it has to branch on them.
        if k % _BATCH == 0:
            if _all_opaque(lanes):
                return k
            for ahead in range(k, min(k + _BATCH, len(members))):
                strips[u64(ahead)] = _strips_met(lanes, read_splat(splats, u64(members[u64(ahead)])))
        splat, met = read_splat(splats, u64(members[k])), strips[k]
        for lane in range(_FIRST_LANE[met], _END_LANE[met]):
            u, v, pixel = _get(lanes, _RAY, lane), _get(lanes, _RAY + 1, lane), _pixel(lanes, lane)
            hit = meet(splat, u, v, pixel.transmittance)
            _put(lanes, _PIXEL, lane, blend(pixel, splat, hit, u, v, geometry))
            if geometry:
                _put(lanes, _CROSSING, lane, note_crossing(_crossing(lanes, lane), pixel.transmittance, hit))
                hits[k, lane], hits[k, LANES + lane] = hit.alpha, hit.depth
                hits[k, 2 * LANES + lane] = hit.precision
    return len(members)


@maths
def _all_opaque(lanes: Array) -> bool:
    clear = i32(0)
    for lane in range(LANES):
        clear = i32(clear | i32(_get(lanes, _PIXEL, lane) >= OPAQUE))
    return not clear


@maths
def _strips_met(lanes: Array, splat: Splat) -> int:
    bits = i32(0)
    for lane in range(LANES):
        met = meets(splat, _get(lanes, _RAY, lane), _get(lanes, _RAY + 1, lane), _get(lanes, _PIXEL, lane))
        bits = i32(bits | i32(_STRIP_BIT[lane] & i32(-i32(met))))
    return bits


@maths
def _solve_depth(lanes: Array, hits: Array, strips: Array, blended: int, strip: int, listed: Array) -> None:
    count = 0
    for k in range(blended):
        listed[u64(count)] = k
        count += strips[k] >> strip & 1
    own = stack_floats(_STACK)
    for n in range(STRIP):
        lane = strip * STRIP + n
        _put(own, _SEARCH, n, start_search(_crossing(lanes, lane), _get(lanes, _PIXEL, lane)))
    for _ in range(MAX_ITERATIONS):
        for n in range(STRIP):
            _put(own, _TRIAL, n, (ONE, ZERO))
        for member in range(count):
            k = listed[member]
            for n in range(STRIP):
                lane = u64(strip * STRIP + n)
                trial = attenuate(
                    _get(own, _TRIAL, n), _get(own, _TRIAL + 1, n), _get(own, _SEARCH, n),
                    hits[k, lane], hits[k, u64(LANES) + lane], hits[k, u64(2 * LANES) + lane],
                )  # fmt: skip
                _put(own, _TRIAL, n, trial)
        unfinished = ZERO
        for n in range(STRIP):
            search = refine(_search(own, n), _get(own, _TRIAL, n), _get(own, _TRIAL + 1, n))
            _put(own, _SEARCH, n, search)
            _put(lanes, _PIXEL + GEOMETRY_CHANNELS - 2, strip * STRIP + n, (search.depth, search.softness))
            unfinished += search.stride
        if unfinished == ZERO:
            break


@cpu_routine
def _draw_tile_backward(
    views: Array,
    splats: Array,
    members: Array,
    strips: Array,
    column: int,
    row: int,
    slots: Array,
    rows: Array,
    image: Array,
    d_image: Array,
    gradients: Array,
) -> None:
    lanes, finished = stack_floats(_STACK), stack_floats(_STACK)
    _aim(lanes, views, column, row)
    _load_tile(finished, image, column, row)
    _load_tile(lanes, d_image, column, row)
    for lane in range(LANES):
        _put(lanes, _REPLAY, lane, start_replay(_pixel(finished, lane), _pixel(lanes, lane)))
    geometry = len(image) == GEOMETRY_CHANNELS
    for k in range(len(members)):
        met = strips[k]
        if met:
            i = u64(members[k])
            splat, slot = read_splat(splats, i), u64(slots[i] + row - rows[i, 0])
            gradient = _replay(lanes, splat, met, True) if geometry else _replay(lanes, splat, met, False)
            write_row(gradients, slot, add_gradients(read_gradient(gradients, slot), gradient))


@maths
def _replay(lanes: Array, splat: Splat, met: int, geometry: bool) -> SplatGradient:
    """One Splat's gradient over the tile."""
    total = no_gradient()
    for lane in range(_FIRST_LANE[met], _END_LANE[met]):
        ray = Replay(
            _get(lanes, _REPLAY, lane), _get(lanes, _REPLAY + 1, lane),
            _get(lanes, _REPLAY + 2, lane), _get(lanes, _REPLAY + 3, lane),
        )  # fmt: skip
        u, v = _get(lanes, _RAY, lane), _get(lanes, _RAY + 1, lane)
        hit = meet(splat, u, v, ray.transmittance)
        ray, gradient = blend_backward(ray, _pixel(lanes, lane), splat, hit, u, v, geometry)
        _put(lanes, _REPLAY, lane, ray)
        total = add_gradients(total, gradient)
    return total


@maths
def _aim(lanes: Array, views: Array, column: int, row: int) -> None:
    view = read_view(views, 0)
    for lane in range(LANES):
        _put(lanes, _RAY, lane, pixel_ray(view, column * TILE + lane % TILE, row * TILE + lane // TILE))


@maths
def _load_tile(lanes: Array, image: Array, column: int, row: int) -> None:
    """Channels that the image lacks, and lanes past its edge, read as zero."""
    for index in range(GEOMETRY_CHANNELS * LANES):
        lanes[_PIXEL * LANES + index] = ZERO
    height, width = min(TILE, image.shape[1] - row * TILE), min(TILE, image.shape[2] - column * TILE)
    for channel in range(len(image)):
        for y in range(height):
            for x in range(width):
                lanes[(_PIXEL + channel) * LANES + y * TILE + x] = image[
                    channel, u64(row * TILE + y), u64(column * TILE + x)
                ]


@maths
def _get(lanes: Array, run: int, lane: int) -> float:
    return lanes[run * LANES + lane]


@maths
def _put(lanes: Array, first_run: int, lane: int, values: tuple[float, ...]) -> None:
    for k in range(len(values)):
        lanes[(first_run + k) * LANES + lane] = values[k]


@maths
def _pixel(lanes: Array, lane: int) -> Pixel:
    p, n = _PIXEL * LANES + lane, LANES
    return Pixel(
        lanes[p], lanes[p + n], lanes[p + 2 * n], lanes[p + 3 * n], lanes[p + 4 * n], lanes[p + 5 * n],
        lanes[p + 6 * n], lanes[p + 7 * n], lanes[p + 8 * n], lanes[p + 9 * n], lanes[p + 10 * n], lanes[p + 11 * n],
        lanes[p + 12 * n], lanes[p + 13 * n],
    )  # fmt: skip


@maths
def _crossing(lanes: Array, lane: int) -> Crossing:
    return Crossing(_get(lanes, _CROSSING, lane), _get(lanes, _CROSSING + 1, lane), _get(lanes, _CROSSING + 2, lane))


@maths
def _search(lanes: Array, lane: int) -> Search:
    p, n = _SEARCH * LANES + lane, LANES
    return Search(lanes[p], lanes[p + n], lanes[p + 2 * n], lanes[p + 3 * n], lanes[p + 4 * n])
