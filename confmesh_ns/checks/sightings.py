"""Matched keypoints as rays in the world, and how nearly those meet."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from confmesh_ns.capture import Shot
from confmesh_ns.capture.up import unit
from confmesh_ns.checks.keypoints import Keypoints
from confmesh_ns.checks.matches import Pair


@dataclass(frozen=True)
class Sightings:
    """The n keypoints that have a match. Those that are linked by matches form a track, which shows one point."""

    photos: np.ndarray
    """[n], in rising order: the index of each one's photo."""
    pixels: np.ndarray
    colours: np.ndarray
    matches: np.ndarray
    """[2, m] indices of sightings."""

    @staticmethod
    def of(keypoints: Sequence[Keypoints], pairs: Sequence[Pair]) -> "Sightings":
        counts = [len(found.pixels) for found in keypoints]
        starts = np.cumsum([0, *counts])
        matches = [pair.keypoints + starts[list(pair.photos), None] for pair in pairs]
        pixels, _, colours = zip(*keypoints)
        photos = np.repeat(np.arange(len(counts)), counts)
        everything = Sightings(
            photos, np.vstack(pixels), np.vstack(colours), np.hstack([np.empty((2, 0), int), *matches])
        )
        return everything.only(np.ones(everything.matches.shape[1], bool))

    @staticmethod
    def of_marks(marks: Iterable[tuple[int, Any, np.ndarray]]) -> tuple["Sightings", list[Any]]:
        """From a photo's index, a point's name and its pixel each. It also gives each track's name.

        Names that come only once are left out.
        """
        marks = sorted(marks, key=lambda mark: mark[0])
        counts = Counter(name for _, name, _ in marks)
        marks, firsts = [mark for mark in marks if counts[mark[1]] > 1], dict[Any, int]()
        matches = np.array([(firsts.setdefault(name, k), k) for k, (_, name, _) in enumerate(marks)], int).reshape(
            -1, 2
        )
        photos, pixels = np.array([mark[0] for mark in marks], int), np.array([mark[2] for mark in marks], float)
        return Sightings(photos, pixels, np.zeros((len(marks), 3), np.uint8), matches.T), list(firsts)

    def only(self, matches: np.ndarray) -> "Sightings":
        """A copy with just the matches that these [m] flags mark."""
        kept, renumbered = np.unique(self.matches[:, matches], return_inverse=True)
        return Sightings(self.photos[kept], self.pixels[kept], self.colours[kept], renumbered.reshape(2, -1))

    def among(self, photos: np.ndarray) -> "Sightings":
        """A copy for just the photos that these flags mark, which are numbered anew."""
        kept = self.only(photos[self.photos[self.matches]].all(axis=0))
        return replace(kept, photos=(photos.cumsum() - 1)[kept.photos])

    def meeting(self, shots: Sequence[Shot], widest: float = np.inf) -> "Sightings":
        """A copy with just the matches whose rays meet about as nearly as most do, and within `widest` radians."""
        errors = self.match_errors(shots)
        return self.only(errors <= min(6 * np.median(errors[errors < widest]), widest))

    @cached_property
    def tracks(self) -> np.ndarray:
        """[n]: the number of each one's track."""
        links = coo_array((np.ones(self.matches.shape[1]), tuple(self.matches)), shape=(len(self.photos),) * 2)
        return connected_components(links, directed=False)[1]

    def rays(self, shots: Sequence[Shot]) -> tuple[np.ndarray, np.ndarray]:
        """The [n, 3] origins and unit directions of their rays, by these poses and lenses."""
        directions, bounds = np.ones((len(self.photos), 3)), np.searchsorted(self.photos, np.arange(len(shots) + 1))
        for shot, start, end in zip(shots, bounds, bounds[1:]):
            directions[start:end, :2] = np.nan_to_num(shot.lens.cam_from_img(self.pixels[start:end]))
            directions[start:end] = directions[start:end] @ shot.camera.rotation
        return np.array([shot.camera.centre for shot in shots])[self.photos], unit(directions)

    def match_errors(self, shots: Sequence[Shot]) -> np.ndarray:
        """[m], in radians: how far each match's rays must turn to meet in front of both cameras."""
        (origin_a, origin_b), (a, b) = (values[self.matches] for values in self.rays(shots))
        baseline = unit(origin_a - origin_b)
        return np.minimum(_angle_to_arc(b, a, baseline), _angle_to_arc(a, b, -baseline))

    def triangulate(self, shots: Sequence[Shot]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each track's point and its parallax, and each sighting's error. Angles are in radians."""
        origins, directions = self.rays(shots)
        origins = origins - (middle := np.median(origins, axis=0))
        across = np.eye(3) - directions[:, :, None] * directions[:, None]
        equations = np.concatenate([across, across @ origins[..., None]], axis=2)
        weights = np.ones(len(origins))
        for _ in range(6):  # Each round gives less weight to rays that miss.
            sums = self.track_sums(weights[:, None, None] * equations) / self.track_sums(weights)[:, None, None]
            points = np.linalg.solve(sums[..., :3] + 1e-12 * np.eye(3), sums[..., 3:])[..., 0]
            towards = points[self.tracks] - origins
            errors = _angle(unit(towards), directions)
            weights = 1 / (errors**2 + np.median(errors) ** 2 + 1e-12) / ((towards**2).sum(axis=1) + 1e-30)
        mean = unit(self.track_sums(unit(towards)))
        parallax = np.zeros(len(points))
        np.maximum.at(parallax, self.tracks, 2 * _angle(unit(towards), mean[self.tracks]))
        return points + middle, parallax, errors

    def pixel_errors(self, shots: Sequence[Shot]) -> np.ndarray:
        """[n]: how far each lies from its track's point, in pixels of its lens."""
        return self.triangulate(shots)[2] * np.array([shot.camera.fx for shot in shots])[self.photos]

    def distance(self, shots: Sequence[Shot]) -> float:
        """The median from a camera to a point that it sees."""
        return float(np.median(np.linalg.norm(self.triangulate(shots)[0][self.tracks] - self.rays(shots)[0], axis=1)))

    def sure_points(self, shots: Sequence[Shot], parallax: float) -> tuple[np.ndarray, np.ndarray]:
        """The points and colours of the tracks whose rays all meet, and span more than `parallax` radians."""
        points, spans, errors = self.triangulate(shots)
        sure = (spans > parallax) & (self.track_sums(1.0 * (errors > 4 * np.median(errors))) == 0)
        return points[sure], self.colours[np.unique(self.tracks, return_index=True)[1]][sure]

    def track_sums(self, values: np.ndarray) -> np.ndarray:
        """The sums of [n, ...] values over each track."""
        count = len(values)
        members = coo_array((np.ones(count), (self.tracks, np.arange(count))))
        return (members @ values.reshape(count, -1)).reshape(-1, *values.shape[1:])


def _angle(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return 2 * np.arctan2(np.linalg.norm(a - b, axis=1), np.linalg.norm(a + b, axis=1))


def _angle_to_arc(seen: np.ndarray, far: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Seen from another camera, a ray is an arc from its `far` end to its `near` one. All are unit directions."""
    normal = unit(np.cross(far, near))
    beside = ((np.cross(far, seen) * normal).sum(axis=1) > 0) & ((np.cross(seen, near) * normal).sum(axis=1) > 0)
    return np.where(beside, np.arcsin(abs((seen * normal).sum(axis=1)).clip(max=1)), _angle(seen, far))
