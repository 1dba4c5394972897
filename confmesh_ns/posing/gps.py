"""Placing a capture in metres east, north and up, by its photos' GPS tags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pycolmap
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from confmesh_ns.capture.earth import Position
from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.up import Up, angle_between, levelling, skyward
from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.report import warn

_MIN_TAGS = 3
_MIN_SPREAD = 3.0
"""The least spread of the tags, in metres, that gives a scale. Across less, a receiver's drift looks like a walk."""
_MAX_NOISE = 0.25
"""The largest median error of the tags, as a share of their spread. More places more captures, at a rougher scale."""
_SURE = np.radians(15)
"""Tags that fix the tilt this well can tell a wall from the ground, and a mirror image from the truth."""
_BELOW = 1, 3, b"\1", b"\3"
"""The values of GPSAltitudeRef for below the ellipsoid and below the sea."""


def read_position(exif: Image.Exif) -> Position | None:
    """A photo's GPS tag, or None if it has none that is usable."""
    tags, names = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
    try:
        latitude, longitude = (
            np.dot(np.array(tags[value], float), (1, 1 / 60, 1 / 3600)) * (-1 if tags[side][0] in "SW" else 1)
            for value, side in ((names.GPSLatitude, names.GPSLatitudeRef), (names.GPSLongitude, names.GPSLongitudeRef))
        )
        altitude = float(tags.get(names.GPSAltitude, "nan")) * (-1 if tags.get(names.GPSAltitudeRef) in _BELOW else 1)
    except (KeyError, IndexError, TypeError, ValueError):
        return None
    # A receiver with no fix writes zeros.
    return (float(latitude), float(longitude), altitude) if abs(latitude) + abs(longitude) > 0 else None


class Placement(NamedTuple):
    frame: Frame
    """Leads to metres east, north and up."""
    origin: Position
    noise: float
    """The median distance of a photo from its tag, in metres."""
    up_source: str


def place_on_earth(cameras: Sequence[Camera], positions: Sequence[Position | None], up: Up) -> Placement | None:
    """None if the tags are too few, too rough or wrong. They level the capture unless the photos' own `up` is surer."""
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
    if (spread := float(np.median(distances))) < _MIN_SPREAD:
        warn("the photos' GPS tags are too close together to give a scale.")
        return None

    usable, sky = distances < 5 * spread, skyward(np.array([camera.rotation for camera in cameras]))
    free, level = _fit(centres, metres, usable), _fit(centres, metres, usable, up.direction)
    tilt_error = _tilt_error(free, metres[usable]) if has_heights else np.inf
    if tilt_error < _SURE and free.frame.rotation[2] @ sky < 0:
        warn("the photos' GPS tags are not used: they mirror the photos, as when east is written for west.")
        return None
    tilt = angle_between(free.frame.rotation[2], up.direction)
    by_gps = tilt_error < max(up.error, _SURE * (tilt > np.pi / 4)) and free.noise < 1.25 * level.noise
    if not by_gps and np.isfinite(tilt_error) and tilt > max(2 * up.error, np.radians(2)):
        warn(f"the photos' GPS altitudes are not used: they would tilt the mesh by {np.degrees(tilt):.0f}°.")
    if (fit := free if by_gps else level).noise > _MAX_NOISE * spread:
        warn("the photos' GPS tags are too rough to give a scale.")
        return None
    return Placement(fit.frame, (latitude, longitude, altitude), fit.noise, "GPS" if by_gps else up.source)


class _Fit(NamedTuple):
    frame: Frame
    noise: float
    """The median error across the ground, and below, the typical one in height."""
    vertical: float


def fit_frames(ours: np.ndarray, metres: np.ndarray, up: Up) -> tuple[Frame, bool]:
    """The frame that takes [n, 3] surveyed points to their places, and whether they and not `up` fixed its tilt."""
    usable, origin = np.ones(len(ours), bool), Frame(np.eye(3), -metres.mean(axis=0), 1)
    free, level = (_fit(ours, metres + origin.origin, usable, given) for given in (None, up.direction))
    by_points = len(ours) > 2 and _tilt_error(free, metres) < max(up.error, np.radians(2))
    return (free if by_points else level).frame.then(origin), by_points


def _tilt_error(fit: _Fit, metres: np.ndarray) -> float:
    """Errors in altitude drift, so more points do not average them out."""
    narrowest = np.linalg.svd(metres[:, :2] - metres[:, :2].mean(axis=0), compute_uv=False)[1] / np.sqrt(len(metres))
    return np.arctan2(fit.vertical, narrowest) if narrowest > 3 * fit.noise else np.inf


def _fit(centres: np.ndarray, metres: np.ndarray, usable: np.ndarray, up: np.ndarray | None = None) -> _Fit:
    """Takes the cameras to their tags, in spite of wrong ones. If `up` is given, heights decide only the offset."""
    weights, counted = 1.0 * usable, (1, 1, up is None)
    start = np.eye(3) if up is None else levelling(up)
    for _ in range(10):
        weights = weights / weights.sum()
        ours, theirs = (centres - weights @ centres) @ start.T * counted, (metres - weights @ metres) * counted
        scale = float(np.sqrt(weights @ (theirs**2).sum(axis=1) / (weights @ (ours**2).sum(axis=1))))
        # A last pair of directions holds z in place where up is given, and otherwise only breaks a tie.
        pairs = (np.vstack([vectors, (0, 0, 1)]) for vectors in (theirs, ours))
        turn = Rotation.align_vectors(*pairs, [*weights, 1e-6 if up is None else np.inf])[0].as_matrix() @ start
        frame = Frame(turn, weights @ centres - weights @ metres @ turn / scale, scale)
        misses = frame.from_input(centres) - metres
        errors = np.linalg.norm(misses * counted, axis=1)
        weights = 1 / (1 + (errors / max(2 * np.median(errors), 0.02)) ** 2) ** 2
    across = max(float(np.median(np.linalg.norm(misses[:, :2], axis=1))), 0.01)
    return _Fit(frame, across, float(np.quantile(abs(misses[:, 2]), 0.8)))
