"""One small scene and one finished run, which the tests of the commands share."""

import subprocess

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Frame
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit
from tests.benchmarks.commands import command_line

CAMERAS = orbit(24, 160)
PLACEMENT = Frame(Rotation.from_rotvec([1, -2, 0.5]).as_matrix(), np.array([30.0, -20, 5]), 7.0)
"""Takes the demo scene to the arbitrary frame that its poses are saved in."""
STEPS = 300
TRAIN = "ns-train", "confmesh", "--data", "scene", "--max-num-iterations", STEPS
TRAIN += "--pipeline.datamanager.dataparser.hold-out-every", 12


def run(*command, cwd, succeeds=True):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command_line(*command), cwd=cwd, **options)
    assert (done.returncode == 0) == succeeds, done.stdout[-4000:]
    return done.stdout


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    save_scene(folder / "scene", CAMERAS, PLACEMENT)
    return folder


@pytest.fixture(scope="session")
def config(workspace):
    run(*TRAIN, "--timestamp", "whole", cwd=workspace)
    return workspace / "outputs/scene/confmesh/whole/config.yml"
