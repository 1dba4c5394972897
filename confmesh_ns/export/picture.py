"""The picture that is saved beside a mesh: from the photos' places, and from outside."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from confmesh_ns.capture.survey import Survey
from confmesh_ns.export.mesh_renderer import MeshRenderer
from confmesh_ns.export.overview import overview
from confmesh_ns.meshing.mesh import Mesh
from confmesh_ns.scene.camera import Camera

_VIEWS, _SIZE = 3, (480, 360)


def picture(mesh: Mesh, survey: Survey, *, alone: bool = False) -> Image.Image:
    """A row of views from outside, over columns of colour, shape and confidence from a few of the photos' places."""
    rows = [overview(draw := MeshRenderer(mesh), survey, _SIZE, alone=alone)]
    for camera in _viewpoints(mesh, survey.cameras):
        found, layers = draw(camera)
        rows.append(np.concatenate([np.where(found[..., None], layer, 255) for layer in layers], axis=1))
    return Image.fromarray(np.concatenate(rows).clip(0, 255).astype(np.uint8))


def _viewpoints(mesh: Mesh, cameras: Sequence[Camera]) -> list[Camera]:
    """From each part of the capture, the photo that sees most of the mesh, zoomed in on what it sees."""
    sample, chosen = mesh.vertices[:: len(mesh.vertices) // 2000 + 1], []
    for part in np.array_split(np.arange(len(cameras)), min(_VIEWS, len(cameras))):
        camera = max((cameras[k] for k in part), key=lambda camera: len(camera.project(sample)[0]))
        pixels = camera.project(sample)[1]
        low, high = (pixels.min(axis=0), pixels.max(axis=0)) if len(pixels) > 9 else (0, (camera.width, camera.height))
        zoom = min(np.array(_SIZE) / (np.subtract(high, low) + 1)) / 1.02
        cx, cy = np.array(_SIZE) / 2 + zoom * ((camera.cx, camera.cy) - np.add(low, high) / 2)
        chosen.append(Camera(camera.rotation, camera.translation, zoom * camera.fx, zoom * camera.fy, cx, cy, *_SIZE))
    return chosen
