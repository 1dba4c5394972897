"""Scalars, 3-vectors and 3×3 matrices as float32 tuples, for use inside kernels."""

import math

from confmesh_ns.kernels.jit import ONE, ZERO, Array, f32, maths, u64

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]
"""By rows."""


@maths
def falloff(x: float) -> float:
    """exp(−x/2) for x ≥ 0, to a relative 3e-6 where it exceeds 1/255. Unlike a call to exp, it vectorises."""
    y = min(x, f32(32)) * f32(-1 / 32)
    y = ONE + y * (ONE + y * (f32(0.49999724) + y * (f32(0.16661007) + y * (f32(0.04126386) + y * f32(0.00711758)))))
    y *= y
    y *= y
    y *= y
    return y * y if x < f32(32) else ZERO


@maths
def logarithm(x: float) -> float:
    """ln x, to 1e-4 between 0.001 and 1,000. It too vectorises."""
    root = math.sqrt(math.sqrt(math.sqrt(math.sqrt(x))))
    z = (root - ONE) / (root + ONE)
    return z * (f32(32) + z * z * (f32(32 / 3) + z * z * f32(32 / 5)))


@maths
def sigmoid(x: float) -> float:
    return ONE / (ONE + math.exp(-x))


@maths
def read_vector(array: Array, row: int) -> Vector:
    return array[row, 0], array[row, 1], array[row, 2]


@maths
def read_planes(planes: Array, first: int, i: int) -> Vector:
    """Element i of three planes in a row."""
    return planes[first, u64(i)], planes[first + 1, u64(i)], planes[first + 2, u64(i)]


@maths
def write_planes(planes: Array, first: int, i: int, values: Vector) -> None:
    planes[first, u64(i)], planes[first + 1, u64(i)], planes[first + 2, u64(i)] = values


@maths
def add_to_planes(planes: Array, first: int, i: int, values: Vector) -> None:
    write_planes(planes, first, i, add(read_planes(planes, first, i), values))


@maths
def write_row(array: Array, row: int, values: tuple[float, ...]) -> None:
    for column in range(len(values)):
        array[row, column] = values[column]


@maths
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@maths
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@maths
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@maths
def add_scaled(a: Vector, b: Vector, factor: float) -> Vector:
    return add(a, scale(b, factor))


@maths
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@maths
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@maths
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@maths
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@maths
def apply(matrix: Matrix, a: Vector) -> Vector:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


@maths
def apply_transposed(matrix: Matrix, a: Vector) -> Vector:
    return add_scaled(add_scaled(scale(matrix[0], a[0]), matrix[1], a[1]), matrix[2], a[2])
