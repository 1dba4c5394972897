"""Between the earth's own coordinates, a map's, and metres east, north and up from a place."""

import numpy as np
from pyproj import CRS, Transformer

Position = tuple[float, float, float]
"""Latitude and longitude in degrees, and altitude in metres, which is NaN if it is not known."""


def east_north_up(geocentric: np.ndarray) -> tuple[np.ndarray, Position]:
    """The [4, 4] matrix from geocentric coordinates to east, north and up from this point, and the point's position."""
    position = Transformer.from_crs("EPSG:4978", "EPSG:4979").transform(*geocentric)
    latitude, longitude = np.radians(position[:2])
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    up = np.array([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)])
    matrix = np.eye(4)
    matrix[:3, :3] = east, np.cross(up, east), up
    matrix[:3, 3] = -matrix[:3, :3] @ geocentric
    return matrix, position


def map_around(origin: Position) -> CRS:
    """The projection whose coordinates are metres east and north of `origin`, on the plane that touches it."""
    return CRS(proj="ortho", lat_0=origin[0], lon_0=origin[1], datum="WGS84")


def utm_zone(latitude: float, longitude: float) -> CRS:
    return CRS(f"EPSG:{(32601 if latitude >= 0 else 32701) + int((longitude + 180) % 360 // 6)}")


def reprojected(points: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    """[n, 3] points on another map, at the same heights. Longitude comes before latitude."""
    x, y = Transformer.from_crs(source, target, always_xy=True).transform(points[:, 0], points[:, 1])
    return np.column_stack([x, y, points[:, 2]])
