"""Finding an object, and placing it in its file."""

import json
from functools import cache

import numpy as np
import pytest
import torch
import trimesh

from confmesh_ns.capture.survey import Survey
from confmesh_ns.capture.world import World
from confmesh_ns.demo.scene import orbit
from confmesh_ns.export.run import export
from confmesh_ns.export.source import TrainedScene
from confmesh_ns.losses import Objective
from confmesh_ns.settings import ExportSettings, LossSettings, MeshSettings
from confmesh_ns.subject.aim import find_aim
from confmesh_ns.system.errors import InputError
from tests.benchmarks.survey import flight
from tests.export.test_export import ON_A_MAP
from tests.meshing.test_scenes import discs

CAMERAS, SIDES = orbit(16, 128), (0.8, 0.4, 0.6)


def box(sides, centre):
    return trimesh.creation.box(sides).apply_translation(centre)


@cache
def scene(with_brick=True):
    """A brick on a wide table, with a post further off."""
    parts = [box((5, 5, 0.2), (0, 0, -0.1)), box((0.2, 0.2, 0.5), (1.3, 0.6, 0.25)), box(SIDES, (0, 0, 0.3))]
    shape = trimesh.util.concatenate(parts[: 2 + with_brick])
    points, faces = trimesh.sample.sample_surface(shape, 300_000, seed=0)
    arrays = (torch.tensor(values[points[:, 2] > -0.01]).float() for values in (points, shape.face_normals[faces]))
    survey = Survey(CAMERAS, ON_A_MAP, World(tuple(ON_A_MAP.rotation[2])))
    objective = Objective(LossSettings(), len(CAMERAS))
    return TrainedScene(discs(*arrays, CAMERAS, 15_000), survey, [], objective, MeshSettings(), lambda: None)


@pytest.mark.parametrize(("kind", "metre", "up"), [("stl", 1000, 2), ("3mf", 1000, 2), ("ply", 1, 2), ("glb", 1, 1)])
def test_an_object_stands_alone_and_closed_at_the_origin_at_its_size(kind, metre, up, tmp_path):
    path = tmp_path / f"brick.{kind}"
    export(scene(), ExportSettings(object=True, size="120mm", target_num_faces=2000).for_file(path), path)
    loaded = trimesh.load_mesh(path)
    loaded = trimesh.Trimesh(loaded.vertices, loaded.faces)
    assert loaded.is_watertight and loaded.body_count == 1
    assert loaded.extents.max() / metre == pytest.approx(0.12, rel=1e-4)
    assert np.argsort(loaded.extents)[1] == up
    np.testing.assert_allclose(loaded.bounds.mean(axis=0), np.eye(3)[up] * loaded.extents / 2, atol=1e-6 * metre)

    record = json.loads(path.with_name(f"{path.name}.json").read_bytes())
    assert record["unit"] == {1: "m", 1000: "mm"}[metre]
    back = ON_A_MAP.from_input(loaded.apply_transform(record["to_input"]).vertices)
    # The discs reach up to four pixels past the brick's edges.
    np.testing.assert_allclose([back.min(axis=0), back.max(axis=0)], box(SIDES, (0, 0, 0.3)).bounds, atol=0.1)


def test_photos_without_one_subject_are_told_so():
    with pytest.raises(InputError, match="no single subject: they all look the same way"):
        find_aim(flight(30, 64))
    with pytest.raises(InputError, match="no single subject"):
        scene(with_brick=False).subject()


@pytest.mark.parametrize("size", ["120", "0mm", "-3mm", "12 parsecs", ""])
def test_a_size_needs_a_number_and_a_unit(size, tmp_path):
    with pytest.raises(InputError, match="not a length"):
        ExportSettings(size=size).for_file(tmp_path / "a.stl")
