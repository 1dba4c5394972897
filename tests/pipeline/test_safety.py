"""Nothing of the user's is lost, a stored run never changes, and every mesh comes with its report."""

import json
import shutil
import signal
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from confmesh_ns.method_configs import PRESETS

from confmesh_ns import InputError, cli, load_run, reconstruct
from confmesh_ns.capture import read_capture
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit
from confmesh_ns.settings import BlockSettings, ExportSettings, TrainingSettings
from confmesh_ns.studio.unattended import train
from tests.checks.test_poses import write_transforms
from tests.studio.test_reconstruct import planned

CAMERAS = orbit(16, 112)
BRIEF = {"preset": "fast", "max_num_iterations": 6}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    save_scene(folder := tmp_path_factory.mktemp("photos"), CAMERAS)
    return folder


@pytest.fixture
def scene(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(photos, tmp_path / "scene")


def test_the_report_is_beside_the_mesh_and_outlasts_the_command_that_trained(scene, capsys):
    (scene / "images/003.jpg").write_bytes(b"")
    (scene / "clip.mp4").touch()
    result = reconstruct(scene, "a.glb", **BRIEF)
    assert "the scale is arbitrary" in capsys.readouterr().out
    record = json.loads(Path("a.glb.json").read_text())
    assert record["report"] == asdict(report := result.report)
    assert (report.photos_found, report.photos_used, report.unit) == (16, 15, None)
    assert sorted(Path(name).name for name in report.left_out) == ["003.jpg", "clip.mp4"]
    assert (report.up, record["up"], report.explained > 0.5) == ([0, 0, 1], [0, 1, 0], True)
    assert {"checking poses", "training", "meshing", "writing"} <= report.stages.keys()
    assert all(stage["peak_mb"] > 100 for stage in report.stages.values())

    load_run(shutil.move(result.run, "moved")).export("b.ply")
    later = json.loads(Path("b.ply.json").read_text())["report"]
    assert (later["left_out"], later["stages"]["training"]) == (report.left_out, report.stages["training"])


def test_a_surface_that_does_not_explain_the_photos_is_refused_each_time(scene):
    write_transforms(scene, [CAMERAS[k] for k in np.random.default_rng(0).permutation(16)])
    for _ in range(2):
        with pytest.raises(InputError, match="does not explain the photos"):
            reconstruct(scene, "a.ply", check_poses=False, **BRIEF)
    assert not Path("a.ply").exists()
    report = reconstruct(scene, check_poses=False, check_surface=False, min_views=0, **BRIEF).report
    assert any("does not explain" in warning for warning in report.warnings)


def test_a_mesh_never_replaces_its_input(scene):
    before = trimesh.PointCloud(read_capture(scene).points).export(cloud := scene / "sparse_pc.ply")
    write_transforms(scene, CAMERAS, ply_file_path=cloud.name)
    Path("link").symlink_to(scene)
    with pytest.raises(InputError, match="part of the input"):
        reconstruct(scene, "link/sparse_pc.ply", **BRIEF)
    assert not list(Path().rglob("*.ckpt"))
    with pytest.raises(InputError, match="part of the input"):
        load_run(reconstruct(scene, **BRIEF).run).export(cloud)
    assert cloud.read_bytes() == before


def test_without_an_output_only_our_own_mesh_of_the_same_capture_is_replaced(scene):
    def command(data, output=None):
        cli.reconstruct(data, TrainingSettings(**BRIEF), ExportSettings(), BlockSettings(), output)

    Path("mesh.ply").write_text("someone's work")
    with pytest.raises(InputError, match="mesh.ply exists"):
        command(scene)
    assert not Path("outputs").exists()
    command(scene, Path("mesh.ply"))
    command(scene)
    with pytest.raises(InputError, match="mesh.ply exists"):
        command(shutil.copytree(scene, Path("another")))


def test_a_stored_run_resumes_as_it_began_whatever_the_presets_now_are(scene, monkeypatch):
    def stop(done):
        if done > 0.4:
            signal.raise_signal(signal.SIGINT)

    training = TrainingSettings(**BRIEF)
    with pytest.raises(KeyboardInterrupt):
        train(config := planned(scene, Path("runs").absolute(), training), stop)
    stored = (file := config.get_base_dir() / "config.yml").read_bytes()
    model = PRESETS["fast"].config.pipeline.model
    monkeypatch.setattr(model, "losses", replace(model.losses, ssim=0.9))
    for _ in range(2):
        train(config := planned(scene, Path("runs").absolute(), training))
        assert (config.pipeline.model.losses.ssim, file.read_bytes()) == (0.2, stored)


def test_the_papers_preset_has_the_papers_length(scene):
    assert planned(scene, Path("runs").absolute(), TrainingSettings(preset="paper")).max_num_iterations == 30_000


@pytest.mark.parametrize("options", [{"work_dir": "loop"}, {"output": "loop/a.ply"}, {"output": "/proc/a.ply"}])
def test_a_place_that_cannot_be_written_is_named_before_training(scene, options):
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match="(loop|proc).* cannot be (written|used)"):
        reconstruct(scene, **options | BRIEF)
    assert not list(Path().rglob("*.ckpt"))


def test_sigterm_outside_training_dumps_no_stack():
    code = "import signal, confmesh_ns.capture; signal.raise_signal(signal.SIGTERM)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGTERM, b"")
