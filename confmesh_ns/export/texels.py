"""Which face each texel of an atlas belongs to, and the image that their values make."""

import cv2
import numpy as np

from confmesh_ns.kernels.jit import ONE, ZERO, Array, f32, maths, serial_kernel

_MARGIN = f32(1.5)
"""A face also takes the free texels within this distance, which a viewer's filtering reads."""


class Texels:
    """The texels of an atlas that lie on a face."""

    def __init__(self, faces: np.ndarray, coordinates: np.ndarray, size: tuple[int, int]) -> None:
        """`coordinates` are the vertices' in 0..1, and `size` is the atlas's width and height."""
        self.faces, self.flat = faces.astype(np.int32), (coordinates * size).astype(np.float32)
        self.owners = _find_owners(self.faces, self.flat, *size)
        self.count = int(np.count_nonzero(self.owners >= 0))

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """[V, 3] values of the vertices as [count, 3] values of the texels that lie on a face, row by row."""
        return _interpolate(self.faces, self.flat, self.owners, np.ascontiguousarray(values, np.float32), self.count)

    def image(self, colours: np.ndarray) -> np.ndarray:
        """[H, W, 3] from [count, 3], both uint8. Gaps take the colours around them, so that mipmaps show no seams."""
        covered = self.owners >= 0
        image = np.zeros((*covered.shape, 3), np.uint8)
        image.view("V3")[covered, 0] = np.ascontiguousarray(colours).view("V3")[:, 0]
        return _filled(image, covered.view(np.uint8) * np.uint8(255))


def _filled(image: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """Takes colours that are multiplied by their `cover`, in 0..255, and fills the bare pixels from a smaller copy."""
    colours = cv2.divide(image, cv2.merge([cover] * 3), scale=255)
    if min(cover.shape) == 1:
        return colours
    halves = (cv2.resize(a, (a.shape[1] // 2, a.shape[0] // 2), interpolation=cv2.INTER_AREA) for a in (image, cover))
    return cv2.copyTo(colours, (cover > 32).view(np.uint8), cv2.resize(_filled(*halves), cover.shape[::-1]))


@maths
def _beyond(flat: Array, a: int, b: int, x: float, y: float) -> tuple[float, float]:
    """Twice the signed area between the point and the edge from a to b, and that edge's length."""
    dx, dy = flat[b, 0] - flat[a, 0], flat[b, 1] - flat[a, 1]
    return dy * (x - flat[a, 0]) - dx * (y - flat[a, 1]), np.sqrt(dx * dx + dy * dy) + f32(1e-9)


@serial_kernel
def _find_owners(faces: Array, flat: Array, width: int, height: int) -> Array:
    owners, gaps = np.full((height, width), -1, np.int32), np.full((height, width), _MARGIN, np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if _beyond(flat, a, b, flat[c, 0], flat[c, 1])[0] > 0:
            b, c = c, b
        xs, ys = (flat[a, 0], flat[b, 0], flat[c, 0]), (flat[a, 1], flat[b, 1], flat[c, 1])
        for row in range(max(int(min(ys)) - 1, 0), min(int(max(ys)) + 2, height)):
            for column in range(max(int(min(xs)) - 1, 0), min(int(max(xs)) + 2, width)):
                x, y = f32(column + 0.5), f32(row + 0.5)
                gap = max(min(xs) - x, x - max(xs), min(ys) - y, y - max(ys))
                for start, end in ((a, b), (b, c), (c, a)):
                    area, span = _beyond(flat, start, end, x, y)
                    gap = max(gap, area / span)
                if gap < gaps[row, column]:
                    owners[row, column], gaps[row, column] = face, gap
    return owners


@serial_kernel
def _interpolate(faces: Array, flat: Array, owners: Array, values: Array, count: int) -> Array:
    results, done = np.empty((count, 3), np.float32), 0
    for row in range(owners.shape[0]):
        for column in range(owners.shape[1]):
            face = owners[row, column]
            if face >= 0:
                a, b, c, x, y = faces[face, 0], faces[face, 1], faces[face, 2], f32(column + 0.5), f32(row + 0.5)
                whole = _beyond(flat, a, b, flat[c, 0], flat[c, 1])[0]
                share = ONE / whole if abs(whole) > f32(1e-6) else ZERO
                # In the margin a face goes on as a plane, but not by more than its own size.
                u = min(max(_beyond(flat, c, a, x, y)[0] * share, -ONE), f32(2))
                v = min(max(_beyond(flat, a, b, x, y)[0] * share, -ONE), f32(2))
                for axis in range(3):
                    start = values[a, axis]
                    results[done, axis] = start + u * (values[b, axis] - start) + v * (values[c, axis] - start)
                done += 1
    return results
