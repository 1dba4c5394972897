"""Moving all the vertices at once, towards the photos' agreement and a smooth surface."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import add, add_scaled, dot, length, read_vector, scale, subtract, write_row
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, ZERO, Array, f32, u64
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.remeshing.fans import Fans, normal_of, read_triangle

_SMOOTHING = 0.02
"""The weight of bending against the photos. More gives smoother plain parts, and blunter relief."""
_CREASE = 0.03
"""Past this slope between a vertex and its ring, bending costs only in proportion, so that creases stay."""
_TETHER = 0.001
"""The pull back to where the Gaussians had a vertex. It holds the parts on which the photos say nothing. More dents
shiny parts less, and finds less relief."""
_REACH, _FURTHEST = 0.4, 2
"""In one step a vertex moves at most this share of its ring's radius, and this many footprints."""
_SOLVER_STEPS = 15
"""More spread each move further over the mesh, and take more time."""


class Rings(NamedTuple):
    """What the faces round each vertex say of it."""

    normals: Tensor
    """[V, 3], of unit length."""
    slides: Tensor
    """[V, 3]: the way along the surface to the middle of the neighbours."""
    bends: Tensor
    """[V]: the height of that middle above the vertex, in footprints."""
    radii: Tensor
    """[V]: the mean distance to the neighbours, in footprints."""
    flatness: Tensor
    """[V]: the least cosine between a face and the normal. It is 1 on a plane, and less on a crease or a thin part."""


class MovingMesh:
    """A draft on the device, whose faces stay as they are."""

    def __init__(self, draft: Draft, matteness: np.ndarray, pixel: float, device: torch.device) -> None:
        """`matteness` is [V] in 0..1, and low on reflections. `pixel` is a footprint's width in training pixels."""
        self.vertices, self.faces, self.footprints = (torch.tensor(values, device=device) for values in draft[:3])
        self.fans = Fans(*(torch.from_numpy(a).to(device) for a in Fans.of(draft.faces, len(draft.vertices))))
        self.free = torch.from_numpy(~draft.pinned).to(device)
        self.travel = torch.zeros_like(self.footprints)
        """How far each vertex has gone along its normal, in footprints."""
        self.firmness = torch.zeros_like(self.footprints)
        """How firmly the photos held each vertex in the last step."""
        trusted = torch.from_numpy(matteness).to(device)
        self.weights, self.tether = trusted**0.3, _TETHER * pixel**2 / trusted.clamp(min=0.1) ** 3

    def rings(self) -> Rings:
        rings = Rings(*map(torch.empty_like, [self.vertices] * 2 + [self.footprints] * 3))
        _measure_ring(len(self.vertices), self.vertices, self.faces, self.footprints, *self.fans[:3], *rings)
        return rings

    def averaged(self, values: Tensor) -> Tensor:
        """[V] values as the mean of each vertex's neighbours'."""
        return values + self._umbrella(values, 1 / self.fans.starts.diff().clamp(min=1), torch.zeros_like(values))

    def step(self, terms: Tensor) -> None:
        """One Gauss-Newton step along the normals, from the faces' `agreement_terms`, and then one sideways."""
        rings, pull, inner = self.rings(), torch.empty_like(self.travel), ~self.fans.on_border
        _sum_corners(len(pull), terms, self.fans.starts, self.fans.corners, pull, self.firmness)
        self.firmness *= self.weights
        pull = pull * self.weights + self.tether * self.travel
        smoothing = _SMOOTHING * inner * (1 + (rings.bends / (_CREASE * rings.radii + 1e-6)) ** 2).rsqrt()
        moves = self._solve(self.firmness + self.tether, pull, smoothing, rings.bends)
        reach, folded = (_REACH * rings.radii).clamp(max=_FURTHEST), rings.flatness < 0
        # Where faces have folded over, the normal means nothing, and the vertex just heads for its ring's middle.
        moves = (0.5 * rings.bends * inner).where(folded, moves.clamp(-reach, reach)) * self.free
        self.travel += moves
        # Sliding evens out the triangles. It would wear down creases and thin parts, so it fades there.
        sliding = 0.5 * (self.free & inner) * rings.flatness.square().masked_fill(folded, 1)
        self.vertices += (moves * self.footprints)[:, None] * rings.normals + sliding[:, None] * rings.slides

    def _solve(self, stiffness: Tensor, pull: Tensor, smoothing: Tensor, bends: Tensor) -> Tensor:
        """The d that minimises Σ stiffness·d²/2 + pull·d + smoothing·(bends + Ld)²/2, with L the umbrella operator.

        By conjugate gradients, with the diagonal as the preconditioner.
        """
        degrees = self.fans.starts.diff().clamp(min=1)
        weights, zeros, ones = smoothing / degrees**2, torch.zeros_like(pull), torch.ones_like(pull)
        moves, inverse = torch.zeros_like(pull), 1 / (stiffness + 1.2 * smoothing)
        residual = -self._umbrella(bends * smoothing / degrees, ones, pull)
        direction = residual * inverse
        size = residual @ direction
        for _ in range(_SOLVER_STEPS):
            change = self._umbrella(self._umbrella(direction, weights, zeros), ones, stiffness * direction)
            rate = size / (direction @ change).clamp(min=1e-30)
            moves.addcmul_(direction, rate)
            residual.addcmul_(change, rate, value=-1)
            before, size = size, residual @ (scaled := residual * inverse)
            direction = scaled.addcmul_(direction, size / before.clamp(min=1e-30))
        return moves

    def _umbrella(self, values: Tensor, factors: Tensor, offsets: Tensor) -> Tensor:
        results = torch.empty_like(values)
        _sum_differences(len(values), values, factors, offsets, self.fans.starts, self.fans.neighbours, results)
        return results


@Elementwise
def _sum_differences(
    i: int, values: Array, factors: Array, offsets: Array, starts: Array, neighbours: Array, results: Array
) -> None:
    total, entry = ZERO, starts[i]
    while entry < starts[i + 1]:
        total += values[u64(neighbours[u64(entry)])] - values[i]
        entry += 1
    results[i] = factors[i] * total + offsets[i]


@Elementwise
def _sum_corners(i: int, terms: Array, starts: Array, corners: Array, pull: Array, firmness: Array) -> None:
    gradient = curvature = ZERO
    for entry in range(starts[i], starts[i + 1]):
        face, k = corners[entry] // 3, corners[entry] % 3
        gradient, curvature = gradient + terms[face, 0, k], curvature + terms[face, 1, k]
    pull[i], firmness[i] = gradient, curvature


@Elementwise
def _measure_ring(
    i: int,
    vertices: Array,
    faces: Array,
    footprints: Array,
    starts: Array,
    corners: Array,
    neighbours: Array,
    normals: Array,
    slides: Array,
    bends: Array,
    radii: Array,
    flatness: Array,
) -> None:
    normal = offset = ZERO, ZERO, ZERO
    radius, least = ZERO, ONE
    for entry in range(starts[i], starts[i + 1]):
        own = normal_of(*read_triangle(vertices, faces, corners[entry] // 3))
        edge = subtract(read_vector(vertices, neighbours[entry]), read_vector(vertices, i))
        normal, offset, radius = add(normal, own), add(offset, edge), radius + length(edge)
    share, size = ONE / f32(max(starts[i + 1] - starts[i], 1)), length(normal)
    normal, offset = scale(normal, ONE / (size + f32(1e-18))), scale(offset, share)
    write_row(normals, i, normal)
    write_row(slides, i, add_scaled(offset, normal, -dot(offset, normal)))
    bends[i], radii[i] = dot(offset, normal) / footprints[i], radius * share / footprints[i]
    for entry in range(starts[i], starts[i + 1]):
        own = normal_of(*read_triangle(vertices, faces, corners[entry] // 3))
        least = min(least, dot(own, normal) / (length(own) + f32(1e-18)))
    flatness[i] = least
