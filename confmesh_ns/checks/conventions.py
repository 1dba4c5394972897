"""The usual ways in which a tool writes poses that another misreads."""

from collections.abc import Iterator, Sequence

import numpy as np
import pycolmap

from confmesh_ns.capture import Shot

_FLIP = np.diag([1.0, -1, -1])
_FLIPPED = "with each camera's y and z axes reversed (OpenGL's and OpenCV's are mixed up)"
_INVERTED = "with each pose inverted (camera-to-world and world-to-camera are mixed up)"


def other_readings(shots: Sequence[Shot], *, opengl: bool) -> Iterator[tuple[str, list[Shot]]]:
    """Descriptions, and the shots as they would then be. `opengl` says that the file's own axes were taken to be so."""
    own = _FLIP if opengl else np.eye(3)
    inverted = [shot.posed(own @ shot.camera.rotation.T @ own, own @ shot.camera.centre) for shot in shots]
    yield _FLIPPED, list(map(_flipped, shots))
    yield _INVERTED, inverted
    yield f"{_INVERTED} and {_FLIPPED}", list(map(_flipped, inverted))
    yield "if the focal length is in millimetres on 35 mm film, where it should be in pixels", list(map(_film, shots))


def _flipped(shot: Shot) -> Shot:
    return shot.posed(_FLIP @ shot.camera.rotation, _FLIP @ shot.camera.translation)


def _film(shot: Shot) -> Shot:
    lens, params = pycolmap.Camera(shot.lens.todict()), shot.lens.params.copy()
    params[lens.focal_length_idxs()] *= max(lens.width, lens.height) / 36
    lens.params = params.tolist()
    return shot.posed(shot.camera.rotation, shot.camera.translation, lens)
