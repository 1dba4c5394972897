"""The cameras that Agisoft Metashape exports as XML."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pycolmap

from confmesh_ns.capture.capture import Capture, shots_of
from confmesh_ns.capture.earth import east_north_up
from confmesh_ns.capture.formats.common import find_by_content, from_axes, photo_finder
from confmesh_ns.capture.lenses import brown_lens, fisheye_lens
from confmesh_ns.capture.panorama import spherical_lens
from confmesh_ns.capture.world import Z_UP, World


def find(folder: Path) -> Path | None:
    return find_by_content(folder, ".xml", b"<document", b"<chunk")


def read(path: Path, folder: Path) -> Capture:
    """Only the largest group of aligned photos is read, as each has a frame of its own."""
    chunk = _part(ElementTree.parse(path).getroot(), "chunk")
    aligned = [camera for camera in chunk.iterfind("cameras//camera") if camera.find("transform") is not None]
    if not aligned:
        raise ValueError("none of its photos is aligned.")
    groups = [camera.get("component_id") for camera in aligned]
    group = max(dict.fromkeys(groups), key=groups.count)
    cameras = [camera for camera, own in zip(aligned, groups) if own == group and camera.get("enabled") != "false"]
    poses, world = _placed(np.array([_numbers(camera, "transform").reshape(4, 4) for camera in cameras]), chunk, group)

    sensors, find_photo, shots = {sensor.get("id"): sensor for sensor in chunk.iter("sensor")}, photo_finder(folder), []
    for camera, pose in zip(cameras, poses):
        lens, photo = _lens(sensors[camera.attrib["sensor_id"]]), find_photo(camera.attrib["label"])
        shots += shots_of(lens, photo, *from_axes(pose[:3, :3], pose[:3, 3], opengl=False))
    return Capture(sorted(shots, key=lambda shot: shot.path), world=world, sources=[path])


def _placed(poses: np.ndarray, chunk: Element, group: str | None) -> tuple[np.ndarray, World]:
    """The [n, 4, 4] poses in the frame of the chunk's reference, or in east, north and up if that is on a map."""
    own = (part.find("transform") for part in chunk.iter("component") if part.get("id") == group)
    transform = next((found for found in (*own, chunk.find("transform")) if found is not None and len(found)), None)
    if transform is None:
        return poses, World()
    matrix = np.eye(4)
    matrix[:3, :3] = _numbers(transform, "rotation", "1 0 0 0 1 0 0 0 1").reshape(3, 3)
    matrix[:3, :3] *= _numbers(transform, "scale", "1")
    matrix[:3, 3] = _numbers(transform, "translation", "0 0 0")
    poses = matrix @ poses
    if chunk.findtext("reference", "LOCAL_CS").startswith("LOCAL_CS"):
        return poses, World()
    to_local, origin = east_north_up(poses[:, :3, 3].mean(axis=0))
    return to_local @ poses, World(Z_UP, "Metashape's reference", origin)


def _lens(sensor: Element) -> pycolmap.Camera:
    kind, resolution = sensor.get("type", "frame"), _part(sensor, "resolution").attrib
    size = int(resolution["width"]), int(resolution["height"])
    if kind == "spherical":
        return spherical_lens(*size)
    if kind not in ("frame", "fisheye"):
        raise ValueError(f"a sensor of type {kind} is not supported.")
    adjusted = sensor.find("calibration[@class='adjusted']")
    calibration = _part(sensor, "calibration") if adjusted is None else adjusted
    (focal,) = _numbers(calibration, "f")
    cx, cy, b1, p1, p2, *radial = (
        float(calibration.findtext(name, "0")) for name in ("cx", "cy", "b1", "p1", "p2", "k1", "k2", "k3", "k4")
    )
    pinhole = focal + b1, focal, size[0] / 2 + cx, size[1] / 2 + cy
    return brown_lens(size, pinhole, radial, (p2, p1)) if kind == "frame" else fisheye_lens(size, pinhole, radial)


def _part(element: Element, name: str) -> Element:
    if (found := element.find(name)) is None:
        raise KeyError(name)
    return found


def _numbers(element: Element, name: str, default: str | None = None) -> np.ndarray:
    text = element.findtext(name, default) if default else _part(element, name).text
    return np.array((text or "").split(), float)
