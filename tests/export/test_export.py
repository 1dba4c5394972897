"""Each option of an export, on the trained demo scene."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import open3d as o3d
import pytest
import torch
import trimesh
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Frame
from confmesh_ns.capture.survey import Survey
from confmesh_ns.demo.accuracy import measure
from confmesh_ns.demo.scene import GLOSSY_BALL, photograph, signed_distance
from confmesh_ns.export.formats import write_mesh
from confmesh_ns.export.mesh_renderer import MeshRenderer
from confmesh_ns.export.overview import overview
from confmesh_ns.export.placement import Placement
from confmesh_ns.export.run import export, within_face_limit
from confmesh_ns.export.source import TrainedScene
from confmesh_ns.export.texture import textured
from confmesh_ns.meshing import Mesh
from confmesh_ns.remeshing.decimate import decimated
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.settings import ExportSettings, MeshSettings
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import whole_or_nothing
from confmesh_ns.viewer.inspector import view
from tests.fitting import as_originals
from tests.test_method import EXPOSURES, photos, trained

ON_A_MAP = Frame(Rotation.from_rotvec([1, -2, 0.5]).as_matrix(), np.array([500_000, 5_000_000, 300.0]), 0.2)
BALL_BOX = {"obb_center": (0.45, -0.35, 0.33), "obb_rotation": (0, 0, 0.5), "obb_scale": (0.62, 0.62, 0.56)}


@cache
def scene():
    gaussians, objective = trained("cpu")
    survey, meshing = Survey([p.camera for p in photos()], ON_A_MAP), MeshSettings(refine_megapixels=1)
    return TrainedScene(gaussians, survey, [], objective, meshing, lambda: as_originals(photos()))


@cache
def mesh_with(**settings):
    settings = ExportSettings(**settings)
    return within_face_limit(scene().refined_mesh(settings), scene(), settings)


def f1(mesh):
    return measure(mesh.vertices, mesh.faces, scene().survey.cameras).f1


@pytest.mark.parametrize("kind", ["ply", "glb", "obj", "stl"])
def test_each_format_reads_back_and_leads_to_map_coordinates_within_a_millimetre(kind, tmp_path, capsys):
    path = tmp_path / f"my mesh #1.{kind}"
    export(scene(), ExportSettings(target_num_faces=3000).for_file(path), path)
    mesh = mesh_with(target_num_faces=3000)
    assert f"{len(mesh.faces):,} faces" in capsys.readouterr().out
    loaded, other = trimesh.load_mesh(path, process=False), o3d.io.read_triangle_mesh(str(path))
    assert len(loaded.faces) == len(other.triangles) == len(mesh.faces)
    to_input = json.loads(Path(f"{path}.json").read_text())["to_input"]
    assert (
        KDTree(ON_A_MAP.to_input(mesh.vertices)).query(trimesh.transform_points(loaded.vertices, to_input))[0].max()
        < 1e-3
    )
    if kind in ("glb", "obj"):
        assert np.median(loaded.visual.to_color().vertex_colors[:, :3], axis=0) == pytest.approx(
            np.median(mesh.colours, axis=0), abs=15
        )
    if kind == "glb":
        centres = ON_A_MAP.from_input(trimesh.transform_points(loaded.triangles_center, to_input))
        table = (abs(centres[:, 2]) < 0.005) & (np.linalg.norm(centres, axis=1) < 1)
        assert np.average(loaded.face_normals[table, 1], weights=loaded.area_faces[table]) > 0.99
    assert np.asarray(Image.open(f"{path}.png")).std() > 20


@pytest.mark.parametrize("lit", [False, True])
def test_the_glb_passes_the_khronos_validator(lit, tmp_path):
    script = "require('gltf-validator').validateBytes(fs.readFileSync(0)).then(r => console.log(JSON.stringify(r)))"
    if "CI" not in os.environ and (
        not shutil.which("node") or subprocess.call(["node", "-e", "require('gltf-validator')"])
    ):
        pytest.skip("needs node and `npm install gltf-validator`")
    export(scene(), ExportSettings(format="glb", lit=lit), path := tmp_path / "mesh.glb")
    issues = json.loads(subprocess.check_output(["node", "-e", script], input=path.read_bytes()))["issues"]
    assert issues["numErrors"] == issues["numWarnings"] == 0, issues["messages"][:5]


def texture_errors(taken, camera):
    """[H, W, 3] in grey levels, against the true scene at the average exposure, and NaN where there is no mesh."""
    source = replace(scene(), find_originals=lambda: as_originals(taken))
    found, (colour, *_) = MeshRenderer(textured(mesh_with(target_num_faces=3000), source, None))(camera)
    return np.where(found[..., None], colour - 255 * (photograph(camera) * EXPOSURES.mean().exp()).numpy(), np.nan)


def test_the_texture_shows_a_new_view_at_the_average_exposure():
    camera = photos()[1].camera
    errors = texture_errors(photos(), replace(camera, translation=camera.translation + 0.1))
    assert abs(np.nanmedian(errors, axis=(0, 1))).max() < 2
    assert np.nanmedian(abs(errors)) < 4


def test_a_passer_by_leaves_no_stain_where_it_stood():
    taken, place = [replace(photo, pixels=photo.pixels.clone()) for photo in photos()], np.s_[45:80, 50:80]
    for photo in taken[:3]:
        photo.pixels[place] = torch.tensor([255, 0, 255])
    with_it, without = (texture_errors(these, taken[1].camera)[place] for these in (taken, photos()))
    red, green, blue = (with_it - without).T
    assert np.nanquantile((red + blue) / 2 - green, 0.95) < 12


def test_decimation_keeps_the_accuracy_and_the_distance_gives_way_first():
    assert len(mesh_with(target_num_faces=1000).faces) <= 1000 < len(mesh_with().faces) / 4
    assert f1(mesh_with(target_num_faces=1000)) > f1(mesh_with()) - 0.02
    near = trimesh.creation.icosphere(4, 0.5)
    both = near + near.copy().apply_scale(4).apply_translation((40, 0, 0))
    mesh = Mesh(both.vertices, both.faces, both.vertices, both.vertices, both.vertices[:, 0])
    fewer = decimated(Draft.of(mesh, np.linalg.norm(both.vertices, axis=1)), 2000)
    assert np.mean(fewer.vertices[:, 0] < 1) > 0.75


def test_a_crop_keeps_just_what_is_in_the_box():
    def inside(mesh):
        local = (mesh.vertices - BALL_BOX["obb_center"]) @ Rotation.from_euler("z", 0.5).as_matrix()
        return (abs(local) < np.divide(BALL_BOX["obb_scale"], 2)).all(axis=1)

    assert inside(mesh_with(**BALL_BOX)).all()
    assert len(mesh_with(**BALL_BOX).vertices) == pytest.approx(inside(mesh_with()).sum(), rel=0.1)
    with pytest.raises(InputError, match="nothing to mesh in the crop box"):
        mesh_with(obb_center=(9, 9, 9), obb_scale=(1, 1, 1))


@pytest.mark.parametrize("faces", [None, 500])
def test_a_watertight_crop_is_a_solid_of_the_right_volume(faces, tmp_path):
    mesh, placement = mesh_with(watertight=True, target_num_faces=faces, **BALL_BOX), Placement(scene().survey)
    write_mesh(placement.of(mesh, placement.to_file(path := tmp_path / "a.stl")), path)
    solid = trimesh.load_mesh(path)
    assert solid.is_volume
    assert len(solid.faces) <= (faces or np.inf)
    assert solid.volume * ON_A_MAP.scale**3 == pytest.approx(4 / 3 * np.pi * GLOSSY_BALL[1] ** 3, rel=0.2)


def test_low_confidence_and_islands_are_dropped():
    whole = mesh_with(min_island_faces=0)
    least = float(np.quantile(whole.confidences, 0.2))
    sure = mesh_with(min_confidence=least, min_island_faces=50)
    assert np.mean(sure.confidences[sure.faces].mean(axis=1) >= least) > 0.95  # The faces are redrawn afterwards.
    assert 0.7 < len(sure.faces) / len(whole.faces) < 0.9
    links = trimesh.geometry.faces_to_edges(sure.faces)
    assert np.bincount(trimesh.graph.connected_component_labels(links)[sure.faces[:, 0]]).min() >= 50
    with pytest.raises(InputError, match="too high"):
        mesh_with(min_confidence=1e9)


def test_tsdf_fusion_gives_the_surface():
    mesh = mesh_with(method="tsdf")
    assert (signed_distance(torch.from_numpy(mesh.vertices)).abs() < 0.02).float().mean() > 0.85
    assert measure(mesh.vertices, mesh.faces, scene().survey.cameras).facing > 0.97
    assert f1(mesh) > 0.8


@pytest.mark.parametrize(
    "name, settings, cause",
    [
        ("mesh.fbx", {}, "must end in"),
        ("mesh.ply", {"format": "glb"}, "does not suit"),
        ("mesh.ply", {"obb_center": (0, 0, 0)}, "needs both"),
        ("mesh.ply", {"target_num_faces": -1}, "at least 4"),
        ("mesh.ply", {"watertight": True, "min_confidence": 1}, "cut holes"),
        ("mesh.stl", {"watertight": True, "obb_center": (0, 0, 0), "obb_scale": (1e30, 1, 1)}, "under a million"),
        ("mesh.obj", {"lit": True}, "goes with a GLB"),
        ("mesh.ply", {"refine_megapixels": float("nan")}, "from 0 to"),
    ],
)
def test_options_that_cannot_work_are_refused(name, settings, cause):
    with pytest.raises(InputError, match=cause):
        ExportSettings(**settings).for_file(Path(name))


def test_objs_of_like_names_keep_their_own_textures(tmp_path):
    mesh = textured(mesh_with(target_num_faces=1000), scene(), 64)
    for name, shade in (("a b.obj", 10), ("a_b.obj", 200)):
        pixels = np.full_like(mesh.texture.pixels, shade)
        write_mesh(replace(mesh, texture=mesh.texture._replace(pixels=pixels)), tmp_path / name)
    assert [
        trimesh.load_mesh(path).visual.material.image.getpixel((0, 0))[0] for path in sorted(tmp_path.glob("*.obj"))
    ] == [10, 200]


def test_the_overview_shows_the_cameras_above_the_ground_unless_up_is_wrong():
    def cameras_row_less_meshs(survey):
        side = overview(MeshRenderer(mesh_with(target_num_faces=1000)), survey, (240, 180))[25:-50, 480:]
        cameras = (side == (255, 119, 0)).all(axis=2)
        return np.nonzero(cameras)[0].mean() - np.nonzero((side < 250).any(axis=2) & ~cameras)[0].mean()

    survey = scene().survey
    assert (
        cameras_row_less_meshs(survey)
        < -20
        < 20
        < cameras_row_less_meshs(replace(survey, world=replace(survey.world, up=tuple(-survey.up))))
    )


def test_a_port_that_cannot_be_is_refused():
    with pytest.raises(InputError, match="--port"):
        view(Path("a.ply"), "127.0.0.1", 99_999)


def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path):
    (path := tmp_path / "mesh.ply").write_text("old")
    with pytest.raises(InputError, match="mesh.ply cannot be written: No space"), whole_or_nothing(path) as partial:
        partial.write_text("half")
        raise OSError(28, os.strerror(28))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("faces", "cause"), [([], "has no faces"), (["3 0 1 7"], "vertex does not exist")])
def test_a_file_that_is_no_mesh_is_not_shown(faces, cause, tmp_path):
    header = ["ply", "format ascii 1.0", "element vertex 3", *(f"property float {axis}" for axis in "xyz")]
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header"]
    (tmp_path / "a.ply").write_text("\n".join([*header, "0 0 0", "1 0 0", "0 1 0", *faces, ""]))
    with pytest.raises(InputError, match=cause):
        view(tmp_path / "a.ply", "127.0.0.1", 0)
