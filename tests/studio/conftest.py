"""One small scene and one finished run, which the tests of the commands share."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Frame
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit, photograph
from tests.benchmarks.commands import command_line
from tests.studio.forked import run_forked

CAMERAS = orbit(24, 160)
PLACEMENT = Frame(Rotation.from_rotvec([1, -2, 0.5]).as_matrix(), np.array([30.0, -20, 5]), 7.0)
"""Takes the demo scene to the arbitrary frame that its poses are saved in."""
PHOTOS = {}
STEPS = 200
TRAIN = "ns-train", "confmesh", "--data", "scene", "--max-num-iterations", STEPS
TRAIN += "--pipeline.datamanager.dataparser.hold-out-every", 12


def run(*command, cwd, succeeds=True):
    status, output = run_forked(command_line(*command), cwd)
    assert (status == 0) == succeeds, output[-4000:]
    return output


def save_placed(folder, frame=PLACEMENT):
    """The scene in any frame. Its photos are the same in each, and are drawn once."""

    def shader(camera):
        if id(camera) not in PHOTOS:
            PHOTOS[id(camera)] = photograph(camera)
        return PHOTOS[id(camera)]

    save_scene(folder, CAMERAS, frame, shader=shader)


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    save_placed(folder / "scene")
    return folder


@pytest.fixture(scope="session")
def config(workspace):
    run(*TRAIN, "--timestamp", "whole", cwd=workspace)
    return workspace / "outputs/scene/confmesh/whole/config.yml"
