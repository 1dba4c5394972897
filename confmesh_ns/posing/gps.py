"""Placing a capture in metres east, north and up, by its photos' GPS tags."""

from collections.abc import Sequence

import numpy as np
import pycolmap
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from confmesh_ns.capture.frame import Frame, upward
from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.progress import say

Position = tuple[float, float, float]
"""Latitude and longitude in degrees, and altitude in metres, which is NaN if the photo has none."""

_MIN_TAGS = 3
_MIN_SPREAD = 3.0
"""The least spread of the tags, in metres, that gives a scale. Across less, a receiver's drift looks like a walk."""
_MAX_NOISE = 0.25
"""The largest median error of the tags, as a share of their spread. More places more captures, at a rougher scale."""


def read_position(exif: Image.Exif) -> Position | None:
    """A photo's GPS tag, or None if it has none that is usable."""
    tags, names = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
    try:
        latitude, longitude = (
            np.dot(np.array(tags[value], float), (1, 1 / 60, 1 / 3600)) * (-1 if tags[side][0] in "SW" else 1)
            for value, side in ((names.GPSLatitude, names.GPSLatitudeRef), (names.GPSLongitude, names.GPSLongitudeRef))
        )
        altitude = float(tags.get(names.GPSAltitude, "nan")) * (
            -1 if tags.get(names.GPSAltitudeRef) in (1, b"\1") else 1
        )
    except (KeyError, IndexError, TypeError, ValueError):
        return None
    # A receiver with no fix writes zeros.
    return (float(latitude), float(longitude), altitude) if abs(latitude) + abs(longitude) > 0 else None


def place_on_earth(cameras: Sequence[Camera], positions: Sequence[Position | None]) -> tuple[Frame, Position] | None:
    """The frame that leads to metres, and its origin. None if the tags are too few or too rough to give a scale."""
    tagged = [index for index, position in enumerate(positions) if position]
    if len(tagged) < _MIN_TAGS:
        return None
    tags = np.array([positions[index] for index in tagged])
    has_heights = bool(np.isfinite(tags[:, 2]).mean() > 0.5)
    if has_heights:
        tagged, tags = np.array(tagged)[np.isfinite(tags[:, 2])].tolist(), tags[np.isfinite(tags[:, 2])]
    else:
        tags[:, 2] = 0
    latitude, longitude, altitude = tags[abs(tags - np.median(tags, axis=0))[:, :2].sum(axis=1).argmin()].tolist()
    metres = pycolmap.GPSTransform(pycolmap.GPSTransformEllipsoid.WGS84).ellipsoid_to_enu(
        tags, latitude, longitude, altitude
    )
    centres = np.array([cameras[index].centre for index in tagged])

    distances = np.linalg.norm(metres - np.median(metres, axis=0), axis=1)
    spread = float(np.median(distances))
    if spread > _MIN_SPREAD:
        weights = 1.0 * (distances < 5 * spread)
        for _ in range(10):
            frame = _fit(centres, metres, weights)
            errors = np.linalg.norm((frame.from_input(centres) - metres) * (1, 1, has_heights), axis=1)
            noise = max(float(np.median(errors)), 0.01)
            weights = 1 / (1 + (errors / (2 * noise)) ** 2) ** 2
        if noise < _MAX_NOISE * spread:
            say(f"Placed by GPS, in metres with z up. The median photo is {noise:.2f} m from its tag.")
            return _levelled(frame, cameras, noise), (latitude, longitude, altitude)
    say("The photos' GPS tags are too close together or too rough to give a scale, so the mesh is not in metres.")
    return None


def _fit(centres: np.ndarray, metres: np.ndarray, weights: np.ndarray) -> Frame:
    weights = weights / weights.sum()
    ours, theirs = centres - weights @ centres, metres - weights @ metres
    scale = np.sqrt(weights @ (theirs**2).sum(axis=1) / (weights @ (ours**2).sum(axis=1)))
    turn = Rotation.align_vectors(theirs, ours, weights)[0].as_matrix()
    return Frame(turn, weights @ centres - weights @ metres @ turn / scale, float(scale))


def _levelled(frame: Frame, cameras: Sequence[Camera], noise: float) -> Frame:
    """Tags along a line leave the roll about it open. Then the photos' own up decides."""
    centres = frame.from_input(np.array([camera.centre for camera in cameras]))
    middle = centres.mean(axis=0)
    _, spreads, (line, _, _) = np.linalg.svd((centres - middle) / np.sqrt(len(centres)), full_matrices=False)
    if spreads[1] > max(3 * noise, 0.02 * spreads[0]):
        return frame
    up = frame.rotation @ upward(cameras)
    if abs(up @ line) > 0.7:  # The top of the photos leads the way, as when a drone looks straight down.
        up = -frame.rotation @ np.mean([camera.rotation[2] for camera in cameras], axis=0)
    roll = Rotation.align_vectors([line, (0, 0, 1)], [line, up], [np.inf, 1])[0].as_matrix()
    turn = roll @ frame.rotation
    return Frame(turn, frame.to_input(middle) - middle @ turn / frame.scale, frame.scale)
