"""Ground control points, in OpenDroneMap's gcp_list.txt."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyproj import CRS
from pyproj.exceptions import ProjError

from confmesh_ns.capture.earth import reprojected, utm_zone
from confmesh_ns.capture.formats.common import parsing

CONTROL_FILE = "gcp_list.txt"


class Mark(NamedTuple):
    point: str
    photo: str
    pixel: tuple[float, float]
    """In the photo as it is stored."""


class Control(NamedTuple):
    path: Path
    crs: CRS
    """A map in metres."""
    points: dict[str, np.ndarray]
    marks: list[Mark]


def read_control(path: Path) -> Control:
    """Points in degrees or feet are taken to UTM. Their heights must be in metres."""
    with parsing(path):
        lines = [(k, line.strip()) for k, line in enumerate(path.read_text("utf-8-sig").splitlines(), start=1)]
        lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
        if len(lines) < 2:
            raise ValueError("it has no marks.")
        crs, names, marks = _crs(lines[0][1]), dict[tuple[float, ...], str](), []
        for number, line in lines[1:]:
            place, pixel, photo, label = _fields(number, line)
            # A point is known by its place, as labels are optional and need not differ.
            name = label if label and label not in names.values() else f"{label or 'the point'} of line {number}"
            marks.append(Mark(names.setdefault(place, name), photo, pixel))
        points = np.array(list(names))
        if not crs.is_projected or crs.axis_info[0].unit_conversion_factor != 1:
            zone = utm_zone(*np.median(reprojected(points, crs, CRS("EPSG:4326")), axis=0)[1::-1])
            points, crs = reprojected(points, crs, zone), zone
        if not np.isfinite(points).all():
            raise ValueError("a point is not on its map, or has no height. Longitude comes before latitude.")
    return Control(path, crs, dict(zip(names.values(), points)), marks)


def _crs(header: str) -> CRS:
    if zone := re.fullmatch(r"WGS84\s+UTM\s+(\d+)\s*([NS])", header, re.I):
        header = f"EPSG:{(32600 if zone[2] in 'Nn' else 32700) + int(zone[1])}"
    try:
        return CRS(header)
    except ProjError as error:
        raise ValueError(f"its first line, {header[:60]!r}, names no coordinate system.") from error


def _fields(number: int, line: str) -> tuple[tuple[float, ...], tuple[float, float], str, str]:
    """A photo's name may have spaces, and ends with its extension."""
    try:
        *numbers, rest = line.split(maxsplit=5)
        x, y, z, column, row = map(float, numbers)
    except ValueError:
        raise ValueError(
            f"line {number} is not x, y, z, a pixel's column and row, and a photo: {line[:60]!r}"
        ) from None
    photo, *label = re.split(r"(?<=\.(?:jpg|png|tif))\s+|(?<=\.(?:jpeg|tiff|heic))\s+|\t", rest, maxsplit=1, flags=re.I)
    return (x, y, z), (column, row), photo, " ".join(label).partition("\t")[0].strip()
