"""Which faces of a flat sheet stay. A unit is a pixel."""

import numpy as np
from scipy.spatial import Delaunay

from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.slits import without_holes
from confmesh_ns.meshing.trimming import supported_faces

PLACES = np.mgrid[:201:2, :201:2].reshape(2, -1).T.astype(float)
VERTICES, FACES = np.column_stack([PLACES, np.zeros(len(PLACES))]), Delaunay(PLACES).simplices
CENTRES, FOOTPRINTS = PLACES[FACES].mean(axis=1), np.ones(len(PLACES))


def near(points, centre, radius):
    return np.linalg.norm(points - centre, axis=1) < radius


def supported(confidences, faces=FACES, anchored=None):
    return supported_faces(Mesh(VERTICES, faces, None, None, confidences), FOOTPRINTS, 0.3, anchored)


def test_a_guess_is_cut_back_from_a_border_but_not_from_the_middle_or_a_seam():
    confidences = np.where(near(PLACES, (0, 100), 30) | near(PLACES, (120, 100), 30), 0.1, 2)
    kept = supported(confidences)
    assert not kept[near(CENTRES, (0, 100), 26)].any()
    assert kept[~near(CENTRES, (0, 100), 32)].all()
    assert supported(confidences, anchored=PLACES[:, 0] == 0).all()


def test_a_small_loose_piece_stays_only_if_it_is_well_supported():
    chosen = (CENTRES[:, 0] < 100) | near(CENTRES, (150, 50), 15) | near(CENTRES, (150, 150), 15)
    kept = supported(np.where(near(PLACES, (150, 50), 20), 2, 0.7), FACES[chosen])
    assert (kept == ~near(CENTRES[chosen], (150, 150), 20)).all()


def test_only_small_flat_holes_are_closed():
    small, large, deep = (near(CENTRES, *hole) for hole in (((40, 40), 20), ((140, 140), 40), ((40, 150), 10)))
    vertices = VERTICES - np.outer(near(PLACES, (40, 150), 6), (0, 0, 20))
    assert (without_holes(vertices, FACES, FOOTPRINTS, ~(small | large | deep)) == ~(large | deep)).all()
