"""A mesh from far outside, with its cameras, axes and a scale bar. From a photo's place, wrong ones look right."""

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from confmesh_ns.capture.survey import Survey
from confmesh_ns.capture.up import levelling
from confmesh_ns.export.mesh_renderer import MeshRenderer
from confmesh_ns.scene.camera import Camera

_VIEWS = {"from outside": (35, 30), "from above": (0, 90), "from the side": (0, 0)}
"""Each one's heading and its angle above the horizon, in degrees."""
_OF_AN_OBJECT = {"from outside": (35, 30), "from the other side": (180, 0), "from below": (125, -50)}
_DISTANCE = 30
"""In sizes of what is shown. From so far, the scale bar holds throughout."""
_AXES = {"x": "#d22", "y": "#181", "z": "#22d"}


def overview(draw: MeshRenderer, survey: Survey, size: tuple[int, int], *, alone: bool = False) -> np.ndarray:
    """The views side by side, each of this width and height. An object that is `alone` is framed without cameras."""
    vertices, centres = draw.mesh.vertices, np.array([camera.centre for camera in survey.cameras])
    level, views = levelling(survey.frame.rotation @ survey.up), []
    for title, (heading, rise) in (_OF_AN_OBJECT if alone else _VIEWS).items():
        rotation = Rotation.from_euler("zx", (-heading, 90 + rise), degrees=True).as_matrix() @ level
        # An unbounded mesh reaches very far, so its outskirts are left out of the frame.
        corners = np.quantile(vertices[:: len(vertices) // 20_000 + 1] @ rotation.T, (0.04, 0.96), axis=0)
        shown = vertices @ rotation.T if alone else np.vstack([corners, centres @ rotation.T])
        middle, sides = (shown.min(axis=0) + shown.max(axis=0)) / 2, np.ptp(shown, axis=0)
        zoom, distance = 0.8 / max(sides[:2] / size), _DISTANCE * sides.max()
        focal = zoom * distance
        camera = Camera(rotation, (0, 0, distance) - middle, focal, focal, size[0] / 2, size[1] / 2, *size)
        found, (colour, shape, _) = draw(camera, cutaway=True)
        pixels = np.where(found[..., None], colour * (0.7 + 0.3 * shape / 240), 255)
        pen = ImageDraw.Draw(view := Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))
        _draw_cameras(pen, camera, survey, 10 / zoom)
        _draw_axes(pen, rotation @ survey.frame.rotation, np.array([40, size[1] - 40]))
        _draw_scale(pen, zoom * survey.frame.scale, "m" if survey.world.metres_from else "units", size)
        _label(pen, (size[0] / 2, 12), title)
        views.append(np.asarray(view))
    return np.concatenate(views, axis=1)


def _draw_cameras(pen: ImageDraw.ImageDraw, view: Camera, survey: Survey, length: float) -> None:
    for camera in survey.cameras:
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (camera.width, camera.height)
        points = camera.unproject(
            corners[[0, 1, 2, 0, 2, 3, 0, 0, 3, 1]], length * np.array([1, 1, 1, 0, 1, 1, 1, 0, 1, 0])
        )
        if outline := view.project(points)[1].ravel().tolist():
            pen.line(outline, fill="#f70")


def _draw_axes(pen: ImageDraw.ImageDraw, rotation: np.ndarray, origin: np.ndarray) -> None:
    """Those of the input's poses, which `rotation` takes to the view."""
    for (name, colour), direction in zip(_AXES.items(), rotation[:2].T):
        pen.line([*origin, *origin + 24 * direction], fill=colour, width=2)
        _label(pen, tuple(origin + 32 * direction), name, colour)


def _draw_scale(pen: ImageDraw.ImageDraw, pixels_per_unit: float, unit: str, size: tuple[int, int]) -> None:
    longest = size[0] / 4 / pixels_per_unit
    length = max(step for step in 10 ** np.floor(np.log10(longest)) * np.array([1, 2, 5]) if step <= longest)
    right, row = size[0] - 16, size[1] - 14
    pen.rectangle((right - length * pixels_per_unit, row, right, row + 4), fill="black", outline="white")
    _label(pen, (right - length * pixels_per_unit / 2, row - 10), f"{length:g} {unit}")


def _label(pen: ImageDraw.ImageDraw, place: tuple[float, float], text: str, colour: str = "black") -> None:
    pen.text(place, text, colour, anchor="mm", stroke_width=2, stroke_fill="white", font_size=13)
