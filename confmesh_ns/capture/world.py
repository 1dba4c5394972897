"""What is known of the frame that the poses are in."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class World:
    """Its up, its unit and its place on earth. Each is None until something in the input gives it."""

    up: tuple[float, ...] | None = None
    """A unit vector."""
    metres_from: str | None = None
    """What shows that the unit is the metre."""
    gps_origin: tuple[float, float, float] | None = None
    """Latitude, longitude and altitude, if the coordinates are east, north and up from there."""
    crs: str | None = None
    """The map projection that the coordinates are in, as pyproj reads it."""

    @staticmethod
    def from_state(state: dict[str, Any]) -> "World":
        """From the fields among these entries. Version 0.1.0 stored only a GPS origin."""
        known: dict[str, Any] = {field.name: state[field.name] for field in fields(World) if state.get(field.name)}
        if "gps_origin" in known:
            known = {"up": Z_UP, "metres_from": "GPS"} | known
        return World(**known)


Y_UP, Z_UP = (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
