"""`confmesh reconstruct` and `confmesh mesh`, and runs that are old, moved or interrupted."""

import copy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from confmesh_ns.method_configs import PRESETS
from gsplat.strategy.ops import remove
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from confmesh_ns import load_run, mesh_splat, reconstruct
from confmesh_ns.capture import Frame
from confmesh_ns.capture.input import find_input
from confmesh_ns.capture.splats import read_splats
from confmesh_ns.demo.accuracy import measure
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit, signed_distance
from confmesh_ns.export.ply import read_ply
from confmesh_ns.posing.pose import pose
from confmesh_ns.renderer import render
from confmesh_ns.renderer.comparison import random_gaussians, tilted_camera
from confmesh_ns.settings import TrainingSettings
from confmesh_ns.studio.checkpoints import find_checkpoint, read_checkpoint
from confmesh_ns.studio.job import Job
from confmesh_ns.studio.runs import open_run
from confmesh_ns.studio.unattended import plan, train
from confmesh_ns.system.errors import InputError
from tests.benchmarks import survey
from tests.benchmarks.kills import TOLERANCE, kill_and_resume
from tests.studio.conftest import CAMERAS, PLACEMENT, run, save_placed

SHORT = TrainingSettings(preset="fast", max_num_iterations=120)
PLACEMENT_UNDONE = PLACEMENT.inverse()


def mesh_of(scene, folder, training=SHORT):
    reconstruct(scene, folder / "mesh.ply", work_dir=folder / "outputs", **vars(training))
    return read_ply(folder / "mesh.ply")


def planned(scene, folder, training):
    return plan(Job(pose(find_input(scene), folder / "poses"), folder, training, name="run"))


def f1(mesh, frame=PLACEMENT):
    return measure(frame.to_input(mesh.vertices), mesh.faces, CAMERAS).f1


@pytest.fixture(scope="module")
def plain(workspace, tmp_path_factory):
    return mesh_of(workspace / "scene", tmp_path_factory.mktemp("plain"))


def test_ns_train_takes_a_video_and_the_moved_outputs_still_give_a_texture(tmp_path):
    import av

    # Seen from above, the ground gives ten times the points that posing needs. The encoder differs from run to run.
    downward = Rotation.from_euler("x", 35, degrees=True).as_matrix()
    with av.open(tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, width=320, height=240, options={"crf": "12"})
        for camera in orbit(14, 320):
            camera = replace(camera, rotation=downward @ camera.rotation, translation=np.array([0, 0, 4.0]))
            pixels = (255 * survey.photograph(camera)).byte().numpy()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    flags = "--max-num-iterations", 40, "--pipeline.datamanager.dataparser.max-image-size", 128, "--timestamp", "t"
    assert "reprojection error" in run("ns-train", "confmesh-fast", "--data", "clip.mp4", *flags, cwd=tmp_path)
    (tmp_path / "outputs").rename(tmp_path / "moved")
    moved = tmp_path / "moved/clip/confmesh-fast/t/config.yml"
    assert len(open_run(moved).originals.cameras) >= 12
    assert len(load_run(moved).export().faces) > 1000


def test_runs_that_are_killed_resume_and_finish(workspace, tmp_path):
    def score(path):
        return {"all": f1(read_ply(path))}

    flags = ["--max-num-iterations", "100", "--max-image-size", "96"]
    changes = kill_and_resume(workspace / "scene", score, tmp_path, 1, flags)
    assert max(changes) < TOLERANCE


def test_a_run_whose_disk_fills_keeps_its_checkpoint_and_ends_as_an_unbroken_one(workspace, tmp_path):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def trained(name, watcher=None):
        config = planned(workspace / "scene", tmp_path / name, replace(SHORT, max_num_iterations=24))
        config.steps_per_save = 12
        return load_run(train(config, watcher)).gaussians

    def fill_the_disk(done):
        if done > 0.6:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, usual[1]))

    try:
        with pytest.raises(InputError, match="ckpt cannot be written"):
            trained("full", fill_the_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert [path.name for path in tmp_path.glob("full/**/*.ckpt")] == ["step-000000012.ckpt"]
    torch.testing.assert_close(trained("full"), trained("unbroken"), rtol=0, atol=0)


def test_a_finished_run_is_used_again_until_a_photo_changes(workspace, tmp_path):
    scene, training = shutil.copytree(workspace / "scene", tmp_path / "scene"), replace(SHORT, max_num_iterations=2)
    for _ in range(2):
        mesh_of(scene, tmp_path, training)
    assert len(list(tmp_path.glob("outputs/**/*.ckpt"))) == 1
    (scene / "images/003.jpg").write_bytes((scene / "images/003.jpg").read_bytes()[:1000])
    mesh_of(scene, tmp_path, training)
    assert sorted(len(open_run(path).survey.cameras) for path in tmp_path.glob("outputs/**/config.yml")) == [23, 24]


@pytest.mark.parametrize("seed", range(2))
def test_moving_turning_and_scaling_a_scene_moves_its_mesh(plain, seed, tmp_path):
    rng = np.random.default_rng(seed)
    turn = Rotation.random(random_state=rng).as_matrix()
    frame = Frame(turn, -np.array([500_000, 5_000_000, 300]) @ turn / 4.5, 4.5)  # Ten metres wide, on a map.
    frame = Frame(turn, rng.normal(0, 100, 3), 10 ** rng.uniform(-3, 3)) if seed else frame
    save_placed(tmp_path / "scene", frame)
    mesh = mesh_of(tmp_path / "scene", tmp_path)
    assert f1(mesh, frame) == pytest.approx(f1(plain), abs=0.02)
    ours, theirs = (trimesh.Trimesh(f.to_input(m.vertices), m.faces) for f, m in ((frame, mesh), (PLACEMENT, plain)))
    assert np.median(KDTree(theirs.sample(300_000)).query(ours.vertices)[0]) < 0.005


def test_an_off_centre_lens_with_unequal_focal_lengths_gives_the_same_mesh(plain, tmp_path):
    save_scene(
        tmp_path / "scene",
        [replace(c, cx=72, cy=90, width=240, height=150, fy=1.15 * c.fy) for c in CAMERAS],
        PLACEMENT,
    )
    assert f1(mesh_of(tmp_path / "scene", tmp_path)) > f1(plain) - 0.03


def test_a_passer_by_leaves_no_trace(workspace, tmp_path):
    scene = shutil.copytree(workspace / "scene", tmp_path / "scene")
    for number in (4, 5, 6):
        image = Image.open(path := scene / f"images/00{number}.jpg")
        image.paste(
            Image.fromarray(np.random.default_rng(number).integers(256, size=(20, 8, 3), dtype="u1")).resize((30, 80)),
            (25 * number - 60, 25),
        )
        image.save(path, quality=95)

    mesh = mesh_of(scene, tmp_path, TrainingSettings(max_num_iterations=400))
    assert signed_distance(torch.tensor(PLACEMENT.to_input(mesh.vertices)).float()).max() < 0.1
    assert f1(mesh) > 0.88


def test_transparent_photos_give_the_object_alone(workspace, tmp_path):
    from confmesh_ns.demo.scene import trace

    scene = shutil.copytree(workspace / "scene", tmp_path / "scene")
    for path, camera in zip(sorted((scene / "images").iterdir()), CAMERAS):
        hit = trace(camera)[2].view(camera.height, camera.width, 1).numpy()
        Image.fromarray(np.where(hit, Image.open(path).convert("RGBA"), np.uint8([255, 0, 255, 0]))).save(path, "PNG")
    mesh = mesh_of(scene, tmp_path)
    assert signed_distance(torch.tensor(PLACEMENT.to_input(mesh.vertices)).float()).quantile(0.999) < 0.1
    assert (mesh.colours[:, 0].astype(int) + mesh.colours[:, 2] - 2 * mesh.colours[:, 1].astype(int)).max() < 200
    assert f1(mesh) > 0.8


def test_broken_steps_are_skipped_looking_changes_nothing_and_a_broken_model_is_not_saved(workspace, tmp_path, capsys):
    def train(name, meddle):
        config = planned(workspace / "scene", tmp_path / name, replace(SHORT, max_num_iterations=20))
        config.steps_per_save = 5
        trainer = config.setup()
        trainer.setup()
        usual = trainer.train_iteration
        trainer.train_iteration = lambda step: (meddle(trainer.pipeline, step), usual(step))[1]
        trainer.train()
        return trainer.pipeline.model.gaussians

    def look(pipeline, step):
        pipeline.eval()
        pipeline.model.get_outputs_for_camera(pipeline.datamanager.train_cameras[:1])
        pipeline.train()

    def spoil_a_gradient(pipeline, step):
        if step == 16:
            # As pruning does, which leaves the optimisers with new parameters.
            model = pipeline.model
            remove(model.gauss_params, model.optimizers, model.strategy_state, torch.arange(model.num_points) < 1)
            model.strategy._culled = None
            factors = iter([1, torch.nan, torch.inf, 1])
            pipeline.model.gauss_params["scales"].register_hook(lambda gradient: gradient * next(factors))

    def spoil_the_model(pipeline, step):
        if step == 12:
            pipeline.model.gauss_params["means"].data[0] = torch.nan

    torch.testing.assert_close(train("watched", look), train("alone", lambda *_: None), rtol=0, atol=0)
    assert all(values.isfinite().all() for values in train("gradient", spoil_a_gradient))
    assert "skipped 2 of the steps" in capsys.readouterr().out
    with pytest.raises(InputError, match="not finite"):
        train("model", spoil_the_model)
    assert read_checkpoint(find_checkpoint(next(tmp_path.glob("model/**/nerfstudio_models")))).step == 10


def test_a_splat_from_elsewhere_is_placed_by_its_transform_and_meshed(config, workspace, tmp_path):
    from nerfstudio.scripts.exporter import ExportGaussianSplat

    ExportGaussianSplat(config, tmp_path).main()
    splat, transform, data = tmp_path / "splat.ply", config.parent / "dataparser_transforms.json", workspace / "scene"
    # Read into the input's own frame, it must draw what the run draws.
    scene, read = open_run(config), read_splats(splat, transform, data, PLACEMENT_UNDONE, 2)
    expected = render(scene.gaussians, scene.survey.cameras[0]).colour
    assert (render(read, CAMERAS[1]).colour - expected).abs().mean() < 1e-3

    with pytest.raises(InputError, match="--transform"):
        mesh_splat(splat, data, work_dir=tmp_path / "outputs", **vars(SHORT))
    run("confmesh", "mesh", splat, "--data", data, "--transform", transform, "--max-num-iterations", 100, cwd=tmp_path)
    assert f1(read_ply(tmp_path / "mesh.ply")) > 0.85
    with pytest.raises(InputError, match="not a Gaussian splat"):
        read_splats(tmp_path / "mesh.ply", None, data, PLACEMENT, 2)


def test_a_splats_view_dependent_colour_turns_with_it(tmp_path):
    from nerfstudio.scripts.exporter import ExportGaussianSplat

    g = random_gaussians(camera := tilted_camera(40, 30), 50, filter_size=0)
    parts = {"f_dc": g.features_dc, "f_rest": g.features_rest.mT.flatten(1), "scale": g.scales, "rot": g.quats}
    columns = dict(zip("xyz", g.means.T)) | {"opacity": g.opacities[:, 0]}
    columns |= {f"{name}_{k}": column for name, part in parts.items() for k, column in enumerate(part.T)}
    ExportGaussianSplat.write_ply(tmp_path / "splat.ply", 50, {name: c.numpy() for name, c in columns.items()})
    read = read_splats(tmp_path / "splat.ply", None, tmp_path, PLACEMENT, 3)
    assert (render(read, PLACEMENT.camera_from_input(camera)).colour - render(g, camera).colour).abs().mean() < 1e-3


@pytest.mark.parametrize("saved", sorted(Path(__file__).with_name("runs").iterdir()), ids=lambda path: path.name)
def test_a_run_from_an_earlier_release_exports_and_resumes(saved, tmp_path):
    """Each was trained for 100 steps on `orbit(12, 64)`."""
    save_scene(tmp_path / "scene", orbit(12, 64))
    vertices = load_run(saved).export().vertices
    assert signed_distance(torch.tensor(vertices).float()).abs().median() < 0.05
    assert len(open_run(saved / "config.yml", tmp_path / "scene").originals.cameras) == 12

    config = copy.deepcopy(PRESETS["default"].config)
    config.pipeline.datamanager.data, config.output_dir, config.timestamp = tmp_path / "scene", tmp_path, "resumed"
    config.load_dir, config.max_num_iterations, config.vis = saved / "nerfstudio_models", 110, "none"
    trainer = config.setup()
    trainer.setup()
    trainer.train()
    assert (trainer._start_step, read_checkpoint(find_checkpoint(config.get_checkpoint_dir())).step) == (100, 109)
    np.testing.assert_array_equal(load_run(config.get_base_dir()).frame.rotation, load_run(saved).frame.rotation)
