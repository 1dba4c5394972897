"""Record3D's "EXR + JPG sequence"."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from confmesh_ns.capture.capture import Capture, Shot
from confmesh_ns.capture.formats.common import ARKIT, first_file, from_axes, read_json, well_spaced
from confmesh_ns.capture.lenses import brown_lens


def find(folder: Path) -> Path | None:
    return first_file(folder / "metadata.json") if (folder / "rgb/0.jpg").is_file() else None


def read(path: Path, folder: Path) -> Capture:
    """Its depth lies in depth/, where that of any capture is found."""
    metadata, shots = read_json(path), []
    shared, own = [metadata["K"][k] for k in (0, 4, 6, 7)], metadata.get("perFrameIntrinsicCoeffs")
    for number, pose in enumerate(np.array(metadata["poses"], float)):
        lens = brown_lens((metadata["w"], metadata["h"]), own[number] if own else shared)
        axes = Rotation.from_quat(pose[:4]).as_matrix()
        shots.append(Shot.through(lens, folder / f"rgb/{number}.jpg", *from_axes(axes, pose[4:], opengl=True)))
    return Capture(well_spaced(shots), world=ARKIT, sources=[path])
