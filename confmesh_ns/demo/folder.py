"""Saves the demo scene as a user's capture would come: JPEGs of uneven exposure, and a COLMAP model."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pycolmap
from PIL import Image
from torch import Tensor

from confmesh_ns.capture import Frame
from confmesh_ns.demo.scene import photograph, trace
from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.progress import with_progress


def save_scene(
    folder: Path,
    cameras: list[Camera],
    frame: Frame | None = None,
    *,
    tracer: Callable[[Camera], tuple[Tensor, Tensor, Tensor]] = trace,
    shader: Callable[[Camera], Tensor] = photograph,
) -> None:
    """`frame` takes the scene to the coordinates that its poses and points are saved in. The functions draw it."""
    frame = frame or Frame(np.eye(3), np.zeros(3), 1)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    (folder / "sparse/0").mkdir(parents=True, exist_ok=True)
    rng, model = np.random.default_rng(0), pycolmap.Reconstruction()
    for number, camera in enumerate(with_progress(cameras, "Making photos"), start=1):
        name, pixels = f"{number:03d}.jpg", shader(camera).numpy() * rng.uniform(0.85, 1.05)
        Image.fromarray((255 * pixels.clip(0, 1)).round().astype(np.uint8)).save(folder / "images" / name, quality=95)
        lens = [camera.fx, camera.fy, camera.cx, camera.cy]
        model.add_camera_with_trivial_rig(
            pycolmap.Camera(camera_id=number, model="PINHOLE", width=camera.width, height=camera.height, params=lens)
        )
        placed = frame.camera_from_input(camera)
        pose = pycolmap.Rigid3d(pycolmap.Rotation3d(placed.rotation), placed.translation)
        model.add_image_with_trivial_frame(pycolmap.Image(image_id=number, camera_id=number, name=name), pose)
        # Stand-ins for the sparse points of structure from motion, with its noise.
        _, points, hit = tracer(camera.resized(12, 9))
        for point in frame.from_input(points[hit].numpy() + rng.normal(0, 0.005, (int(hit.sum()), 3))):
            model.add_point3D(point, pycolmap.Track(), np.full(3, 128, np.uint8))
    model.write(folder / "sparse/0")
