"""The Python API, and the examples in its docs."""

import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import confmesh_ns
from confmesh_ns import InputError, load_run, reconstruct
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit, signed_distance
from confmesh_ns.export.ply import read_ply
from tests.studio.conftest import PLACEMENT, run

PAGE = Path(__file__).parents[2] / "docs/python.md"
BRIEF = {"preset": "fast", "max_num_iterations": 6}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    save_scene(folder := tmp_path_factory.mktemp("photos"), orbit(16, 112), PLACEMENT)
    return folder


@pytest.fixture
def scene(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(photos, tmp_path / "captures/garden")


def usual_distance(points):
    return float(signed_distance(torch.tensor(PLACEMENT.to_input(points)).float()).abs().median())


def test_the_examples_run_and_do_what_they_say(scene, capsys):
    Path("captures/empty").mkdir()
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), names := {})
    assert re.search(r"empty failed: .*garden: \d+ faces from 16 photos", capsys.readouterr().out, re.DOTALL)
    assert Path("meshes/garden.glb").stat().st_size > 10_000
    assert np.asarray(Image.open("view.png")).std() > 20
    for points in (names["results"]["garden"].mesh.vertices, names["points"], read_ply(Path("light.ply")).vertices):
        assert usual_distance(points) < 0.015
    assert names["flatness"](load_run(names["flat"].run)) < 0.7 * names["flatness"](names["run"])


def test_a_second_call_sees_new_masks_and_nothing_else_carries_over(scene):
    handler, random_state = signal.getsignal(signal.SIGINT), torch.get_rng_state()
    first = reconstruct(scene, **BRIEF)
    assert signal.getsignal(signal.SIGINT) is handler
    assert torch.equal(torch.get_rng_state(), random_state)
    assert sorted(path.name for path in Path().iterdir()) == ["captures", "outputs"]

    (scene / "masks").mkdir()
    for photo in (scene / "images").iterdir():
        Image.fromarray(np.arange(84)[:, None].repeat(112, axis=1) < 42).save(scene / f"masks/{photo.stem}.png")
    masked = reconstruct(scene, **BRIEF)
    assert masked.run != first.run
    assert len(masked.mesh.faces) < 0.9 * len(first.mesh.faces)

    shutil.rmtree(scene / "masks")
    with ThreadPoolExecutor() as pool:
        again = pool.submit(reconstruct, scene, work_dir="elsewhere", **BRIEF).result()
    np.testing.assert_array_equal(again.mesh.vertices, first.mesh.vertices)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_sigterm_saves_and_raises_keyboard_interrupt(scene, number):
    def press(step):
        if step.progress == 0.5:
            signal.raise_signal(number)
        return torch.tensor(0.0)

    with pytest.raises(KeyboardInterrupt):
        reconstruct(scene, losses={"press": press}, **BRIEF)
    assert [path.name for path in Path().rglob("*.ckpt")] == ["step-000000003.ckpt"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"watertigt": True}, "Did you mean watertight"),
        ({"preset": "quick"}, "preset cannot be 'quick'"),
        ({"watertight": "no"}, "takes bool"),
        ({"budget": 0}, "at least 1"),
        ({"obb_center": np.zeros(2)}, "obb_center cannot be"),
        ({"obb_center": [0, 0, 0], "obb_scale": np.array([1, 0, 1])}, "above 0"),
        ({"output": "mesh.fbx"}, "must end in"),
        ({"blocks": 2, "tiles": True}, "need an output"),
        ({"blocks": 2, "losses": {"a": len}}, "do not go with blocks"),
        ({"max_image_size": 4}, "at least 16"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 2**64}, "seed must be"),
    ],
)
def test_options_that_cannot_work_raise_before_anything_is_written(scene, options, cause):
    with pytest.raises(InputError, match=cause):
        reconstruct(scene, **options)
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda step: step.rendering.depth, "must return a scalar"),
        (lambda step: step.rendering.depth.detach().mean(), "has no gradient"),
        (lambda step: step.rendering.depth.log().mean(), "must be finite"),
    ],
)
def test_a_loss_that_cannot_train_is_named(scene, loss, cause):
    with pytest.raises(InputError, match=f"the loss mine .*{cause}"):
        reconstruct(scene, losses={"mine": loss}, **BRIEF)


def test_a_folder_that_is_not_a_run_points_to_one():
    with pytest.raises(InputError, match="such as .*format-1"):
        load_run(PAGE.parents[1] / "tests/studio/runs")


def test_importing_the_package_or_asking_for_help_loads_nothing_heavy(tmp_path):
    code = "import sys, confmesh_ns.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "nerfstudio"} & set(loaded)
    assert run("confmesh", "--version", cwd=tmp_path) == f"confmesh {version('confmesh')}\n"
    assert [getattr(confmesh_ns, name).__name__ for name in confmesh_ns.__all__] == confmesh_ns.__all__
