"""The commands as users type them."""

import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import open3d as o3d
import pytest
import torch
import trimesh
from PIL import Image

from confmesh_ns.demo.accuracy import measure
from confmesh_ns.export.ply import read_ply
from confmesh_ns.studio.checkpoints import find_checkpoint, read_checkpoint
from tests.studio.conftest import CAMERAS, PLACEMENT, STEPS, TRAIN, command_line, run


def checkpoint_of(config):
    return read_checkpoint(find_checkpoint(config.parent / "nerfstudio_models"))


def test_train_then_export_gives_the_known_surface_in_the_inputs_frame(config, tmp_path):
    moved = shutil.copytree(config.parent, tmp_path / "a moved run")
    (moved / "nerfstudio_models/.DS_Store").touch()
    run("ns-export", "confmesh-mesh", "--load-config", moved / "config.yml", "--output-dir", "mesh", cwd=tmp_path)
    mesh = read_ply(tmp_path / "mesh/mesh.ply")
    score = measure(PLACEMENT.to_input(mesh.vertices), mesh.faces, CAMERAS)
    assert score.f1 > 0.88
    assert score.facing > 0.97
    elsewhere = o3d.io.read_triangle_mesh(str(tmp_path / "mesh/mesh.ply"))
    assert elsewhere.has_vertex_colors()
    stored = np.array(elsewhere.vertex_normals)
    elsewhere.vertex_normals = o3d.utility.Vector3dVector()
    assert np.median((stored * elsewhere.compute_vertex_normals().vertex_normals).sum(axis=1)) > 0.99


def test_ctrl_c_saves_and_a_resumed_run_ends_as_an_unbroken_one(config, workspace):
    folder = workspace / "outputs/scene/confmesh/broken/nerfstudio_models"
    command = command_line(*TRAIN, "--timestamp", "broken", "--steps-per-save", 110)
    with subprocess.Popen(command, cwd=workspace, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as training:
        while not any(folder.glob("*110.ckpt")) and training.poll() is None:
            time.sleep(0.01)
        time.sleep(0.1)
        training.send_signal(signal.SIGINT)
    assert training.returncode == 130
    assert 110 <= read_checkpoint(find_checkpoint(folder)).step < STEPS - 1

    run(*TRAIN, "--timestamp", "resumed", "--load-dir", folder, cwd=workspace)
    resumed, whole = checkpoint_of(folder.parents[1] / "resumed/config.yml"), checkpoint_of(config)
    assert resumed.step == whole.step == STEPS - 1
    torch.testing.assert_close(resumed.gaussians(), whole.gaussians())


@pytest.mark.parametrize("lacking, cause", [(".", "does not exist"), ("images", "no images")])
def test_bad_data_gets_one_line_and_leaves_nothing_behind(workspace, tmp_path, lacking, cause):
    shutil.rmtree(shutil.copytree(workspace / "scene", tmp_path / "scene") / lacking)
    output = run("ns-train", "confmesh", "--data", "scene", cwd=tmp_path, succeeds=False)
    assert output.splitlines()[-1].startswith("confmesh: ")
    assert cause in output.splitlines()[-1]
    assert "Traceback" not in output
    assert not (tmp_path / "outputs").exists()


def test_a_new_run_does_not_replace_a_trained_one(config, workspace):
    assert "holds a trained run" in run(*TRAIN, "--timestamp", "whole", cwd=workspace, succeeds=False)
    assert checkpoint_of(config).step == STEPS - 1


def test_several_devices_are_refused_with_a_pointer_to_blocks(workspace):
    assert "--blocks" in run(*TRAIN, "--machine.num-devices", 2, cwd=workspace, succeeds=False)


def test_ns_eval_scores_the_held_out_photos_of_a_moved_run(config, tmp_path):
    moved = config.parent.rename(tmp_path / "moved")
    try:
        run("ns-eval", "--load-config", moved / "config.yml", cwd=tmp_path)
    finally:
        moved.rename(config.parent)
    assert json.loads((tmp_path / "output.json").read_text())["results"]["psnr"] > 22


def test_ns_render_draws_every_output(config, tmp_path):
    run("ns-render", "dataset", "--load-config", config, cwd=tmp_path)
    names = "gt-rgb", "rgb", "depth", "normal", "confidence", "colour_variance", "normal_variance"
    images = {name: np.array(Image.open(tmp_path / f"renders/test/{name}/001.jpg"), float) for name in names}
    assert abs(images["rgb"] - images["gt-rgb"]).mean() < 15
    assert all(image.std(axis=(0, 1)).max() > 0.5 for image in images.values())


def test_exported_splats_have_the_filter_baked_in(config, tmp_path):
    run("ns-export", "gaussian-splat", "--load-config", config, "--output-dir", ".", cwd=tmp_path)
    splats = trimesh.load(tmp_path / "splat.ply").metadata["_ply_raw"]["vertex"]["data"]
    gaussians = checkpoint_of(config).gaussians()
    gaussians = gaussians.select(gaussians.filtered_opacities()[:, 0].logit() >= -5.5373)
    np.testing.assert_allclose(np.exp(splats["scale_2"]), gaussians.filtered_scales()[:, 2], rtol=1e-4)
    np.testing.assert_allclose(1 / (1 + np.exp(-splats["opacity"])), gaussians.filtered_opacities()[:, 0], rtol=1e-4)


def test_exported_cameras_lead_back_to_the_input_poses(config, tmp_path):
    run("ns-export", "cameras", "--load-config", config, "--output-dir", ".", cwd=tmp_path)
    centre = np.array(json.loads((tmp_path / "transforms_eval.json").read_text())[0]["transform"])[:, 3]
    frame = json.loads((config.parent / "dataparser_transforms.json").read_text())
    transform = np.array(frame["transform"])
    in_input = transform[:, :3].T @ (centre / frame["scale"] - transform[:, 3])
    np.testing.assert_allclose(PLACEMENT.to_input(in_input), CAMERAS[0].centre, atol=1e-4)


def test_the_papers_settings_train_through_resets_and_export(workspace):
    flags = "--data", "scene", "--max-num-iterations", 240, "--pipeline.model.density.interval", 24
    flags += "--pipeline.datamanager.dataparser.max-image-size", 64, "--pipeline.model.density.budget", 3000
    run("ns-train", "confmesh-paper", *flags, "--timestamp", "t", "--vis", "tensorboard", cwd=workspace)
    config = "outputs/scene/confmesh-paper/t/config.yml"
    export = "ns-export", "confmesh-mesh", "--load-config", config, "--output-dir", "paper"
    run(*export, "--no-check-surface", cwd=workspace)  # So few of the paper's steps leave the surface far off.
    assert len(read_ply(workspace / "paper/mesh.ply").faces) > 1000


def test_our_entry_point_is_light_and_leaves_other_methods_alone():
    code = "import sys; from nerfstudio.configs.method_configs import all_methods as m; print(*m, *sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"confmesh", "confmesh-fast", "confmesh-paper", "splatfacto", "nerfacto"} <= set(words)
    assert not {"numba", "pycolmap"} & set(words)


def test_inherited_flags_that_would_do_nothing_are_hidden(tmp_path):
    shown = run("ns-train", "confmesh", "--help", cwd=tmp_path)
    assert "--pipeline.model.losses.confidence-beta" in shown
    for flag in ("bilateral", "camera-optimizer", "rasterize-mode", "camera-res-scale", "stop-split", "fused"):
        assert flag not in shown
