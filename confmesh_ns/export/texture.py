"""Unwrapping a mesh with xatlas, and filling the atlas with colours."""

from dataclasses import replace

import numpy as np
import open3d as o3d
import torch
import xatlas
from scipy.ndimage import distance_transform_edt

from confmesh_ns.density.footprints import pixel_footprints
from confmesh_ns.export.source import Palette
from confmesh_ns.limits import PER_TEXEL, require_memory
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.mesh import Texture, face_areas
from confmesh_ns.progress import progress_bar

_PATCH_FACES = 1000
"""xatlas takes more than linear time over one mesh, so it gets many small ones."""
_TEXELS_PER_PIXEL = 2.5
"""Of the nearest photo. Half of an atlas is gaps."""
_SIDES = 256, 4096


def textured(mesh: Mesh, source: Palette, side: int | None) -> Mesh:
    """The texture is about `side` pixels each way. By default it is as fine as the photos."""
    centres = mesh.vertices[mesh.faces].mean(axis=1)
    footprints = pixel_footprints(torch.from_numpy(centres).float(), source.survey.cameras)[:, 0].numpy()
    pixels = np.linalg.norm(face_areas(mesh.vertices, mesh.faces), axis=1) / footprints**2
    side = side or int(np.clip(np.sqrt(_TEXELS_PER_PIXEL * pixels.sum() + 20 * len(mesh.faces)), *_SIDES))
    require_memory(PER_TEXEL * side**2, "the texture", "Lower --num-pixels-per-side.")
    with progress_bar("Unwrapping", None):
        mesh, coordinates, size = _unwrap(mesh, _patches(centres, np.arange(len(centres))), footprints, side)
        covered, points, normals = _texels(mesh, coordinates, size)
    image = np.zeros((*covered.shape, 3), np.uint8)
    image[covered] = (255 * source.colours(points, normals)).round()
    # Gaps take the nearest chart's colour, so that filtering draws no seams.
    rows, columns = distance_transform_edt(~covered, return_distances=False, return_indices=True)
    return replace(mesh, texture=Texture(image[rows, columns], coordinates))


def _patches(centres: np.ndarray, faces: np.ndarray) -> list[np.ndarray]:
    if len(faces) <= _PATCH_FACES:
        return [faces]
    along = centres[faces, centres[faces].std(axis=0).argmax()]
    return [patch for half in np.array_split(faces[along.argsort()], 2) for patch in _patches(centres, half)]


def _unwrap(
    mesh: Mesh, patches: list[np.ndarray], footprints: np.ndarray, side: int
) -> tuple[Mesh, np.ndarray, tuple[int, int]]:
    """The mesh cut along its seams, its texture coordinates, and the atlas's size."""
    atlas, originals = xatlas.Atlas(), []
    for patch in patches:
        used, faces = np.unique(mesh.faces[patch], return_inverse=True)
        # In pixels of the nearest photo, so that the texture is finest where the photos are.
        points = (mesh.vertices[used] - mesh.vertices[used].mean(axis=0)) / np.median(footprints[patch])
        atlas.add_mesh(points.astype(np.float32), faces.reshape(-1, 3).astype(np.uint32))
        originals.append(used)
    charts, packing = xatlas.ChartOptions(), xatlas.PackOptions()
    charts.max_cost, charts.normal_deviation_weight = 8, 1
    packing.resolution, packing.padding, packing.blockAlign = side, 1, True
    atlas.generate(charts, packing)
    sources, triangles, coordinates = zip(*(atlas[k] for k in range(len(patches))))
    starts = np.cumsum([0, *map(len, sources)])
    faces = np.concatenate([part + start for part, start in zip(triangles, starts)]).astype(int)
    cut = mesh.rebuilt(np.concatenate([used[part] for used, part in zip(originals, sources)]), faces)
    return cut, np.concatenate(coordinates).clip(0, 1), (atlas.width, atlas.height)


def _texels(mesh: Mesh, coordinates: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which texels lie on a face, and the point and normal of each of those."""
    flat, atlas = np.pad(coordinates * size, ((0, 0), (0, 1))).astype(np.float32), o3d.t.geometry.RaycastingScene()
    atlas.add_triangles(flat, mesh.faces.astype(np.uint32))
    faces, weights = np.empty(size[::-1], np.uint32), np.empty((*size[::-1], 2), np.float32)
    for rows in np.array_split(np.arange(size[1]), size[1] // 128 + 1):
        rays = np.stack(np.broadcast_arrays(np.arange(size[0]) + 0.5, rows[:, None] + 0.5, 1, 0, 0, -1), axis=2)
        hits = atlas.cast_rays(rays.astype(np.float32))
        faces[rows], weights[rows] = hits["primitive_ids"].numpy(), hits["primitive_uvs"].numpy()
    # A face that is too thin to hold a texel's centre takes the texel under its own.
    columns, rows = np.minimum(flat[mesh.faces, :2].mean(axis=1).astype(int), np.array(size) - 1).T
    bare = np.flatnonzero(faces[rows, columns] == atlas.INVALID_ID)
    faces[rows[bare], columns[bare]], weights[rows[bare], columns[bare]] = bare, 1 / 3
    covered = faces != atlas.INVALID_ID
    a, b, c = mesh.faces.astype(np.int32)[faces[covered]].T
    u, v = np.hsplit(weights[covered], 2)
    points, normals = (
        (1 - u - v) * values[a] + u * values[b] + v * values[c] for values in (mesh.vertices, mesh.normals)
    )
    return covered, points, normals
