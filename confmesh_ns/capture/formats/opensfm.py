"""The reconstruction.json of OpenSfM, and of OpenDroneMap, which is built on it."""

from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from confmesh_ns.capture.capture import Capture, shots_of
from confmesh_ns.capture.earth import map_around, reprojected, utm_zone
from confmesh_ns.capture.formats.common import first_file, photo_finder, read_json
from confmesh_ns.capture.lenses import brown_lens, fisheye_lens
from confmesh_ns.capture.panorama import spherical_lens
from confmesh_ns.capture.world import Z_UP, World

_SOURCE = "OpenSfM's reference"


def find(folder: Path) -> Path | None:
    return first_file(folder / "opensfm/reconstruction.json", folder / "reconstruction.json")


def read(path: Path, folder: Path) -> Capture:
    """Only the largest of the file's reconstructions is read."""
    model, find_photo, shots = max(read_json(path), key=lambda model: len(model["shots"])), photo_finder(folder), []
    names, entries = zip(*sorted(model["shots"].items()))
    turns = Rotation.from_rotvec([entry["rotation"] for entry in entries])
    centres = -turns.inv().apply([entry["translation"] for entry in entries])
    world, offset = _world(model, centres, np.array([entry.get("gps_position", [np.nan] * 3) for entry in entries]))
    for name, entry, rotation, centre in zip(names, entries, turns.as_matrix(), centres + offset):
        shots += shots_of(_lens(model["cameras"][entry["camera"]]), find_photo(name), rotation, -rotation @ centre)
    points = np.array([[*p["coordinates"], *p["color"]] for p in model.get("points", {}).values()]).reshape(-1, 6)
    return Capture(shots, points[:, :3] + offset, points[:, 3:].astype(np.uint8), world, [path])


def _world(model: dict[str, Any], centres: np.ndarray, tags: np.ndarray) -> tuple[World, np.ndarray]:
    """The frame, and what must be added to the file's coordinates.

    OpenSfM's are east, north and up from its reference. OpenDroneMap rewrites them in UTM less the reference, and says
    so nowhere. It leaves the photos' GPS `tags` as they were, so they show which it is.
    """
    reference = model.get("reference_lla", {})
    latitude, longitude, altitude = origin = tuple(reference.get(k, 0) for k in ("latitude", "longitude", "altitude"))
    if not (latitude or longitude):
        return World(), np.zeros(3)
    if (tagged := np.isfinite(tags).all(axis=1) & tags.any(axis=1)).sum() > 1:
        zone = utm_zone(latitude, longitude)
        offset, *mapped = reprojected(np.vstack([(0, 0, altitude), tags[tagged]]), map_around(origin), zone)
        as_they_are, in_utm = ((centres[tagged] - each)[:, :2].var(axis=0).sum() for each in (tags[tagged], mapped))
        if in_utm < as_they_are:
            return World(Z_UP, _SOURCE, crs=zone.to_string()), offset
    return World(Z_UP, _SOURCE, origin), np.zeros(3)


def _lens(camera: dict[str, Any]) -> pycolmap.Camera:
    """Its lengths are shares of the longer side."""
    kind, size = camera.get("projection_type", "perspective"), (camera["width"], camera["height"])
    if kind in ("spherical", "equirectangular"):
        return spherical_lens(*size)
    focals = (camera["focal_x"], camera["focal_y"]) if "focal_x" in camera else (camera["focal"],) * 2
    pinhole = max(size) * np.array([*focals, camera.get("c_x", 0), camera.get("c_y", 0)]) + np.r_[0, 0, size] / 2
    p1, p2, *radial = (camera.get(name, 0) for name in ("p1", "p2", "k1", "k2", "k3", "k4"))
    if kind in ("fisheye", "fisheye_opencv"):
        return fisheye_lens(size, pinhole, radial)
    if kind not in ("perspective", "brown", "radial", "simple_radial"):
        raise ValueError(f"the projection {kind} is not supported.")
    return brown_lens(size, pinhole, radial, (p1, p2))
