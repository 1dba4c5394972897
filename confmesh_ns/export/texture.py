"""Unwrapping a mesh with xatlas, and filling the atlas with colours."""

from dataclasses import replace

import numpy as np
import xatlas

from confmesh_ns.export.source import Palette, footprints_at
from confmesh_ns.export.texels import Texels
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.mesh import Texture, face_pixels
from confmesh_ns.planning.limits import PER_TEXEL, require_memory
from confmesh_ns.system.progress import progress_bar

_PATCH_FACES = 1000
"""xatlas takes more than linear time over one mesh, so it gets many small ones."""
_TEXELS_PER_PIXEL = 2.5
"""For each pixel of the nearest photo. Half of an atlas is gaps. More is sharper, and makes a larger file."""
_SIDES = 256, 8192
"""The smallest and the largest default size."""


def textured(mesh: Mesh, source: Palette, side: int | None) -> Mesh:
    """The mesh cut along seams and given a texture of about `side` pixels each way, or else as fine as the photos."""
    centres = mesh.vertices[mesh.faces].mean(axis=1)
    footprints = footprints_at(mesh.vertices, source)
    pixels = face_pixels(mesh.vertices, mesh.faces, footprints)
    side = side or int(np.clip(np.sqrt(_TEXELS_PER_PIXEL * pixels.sum() + 20 * len(mesh.faces)), *_SIDES))
    require_memory(PER_TEXEL * side**2, "the texture", "Lower --num-pixels-per-side.")
    with progress_bar("Unwrapping", None):
        mesh, coordinates, size = _unwrap(mesh, _patches(centres, np.arange(len(centres))), footprints, side)
        texels = Texels(mesh.faces, coordinates, size)
    shrink = max(float(np.sqrt(pixels.sum() / texels.count)), 1)
    points, normals = texels.interpolate(mesh.vertices), texels.interpolate(mesh.normals)
    colours = source.colours(points, normals, shrink)
    return replace(mesh, texture=Texture(texels.image(colours), coordinates))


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
        # Unlike `renumber`, this takes no time over the vertices of the other patches.
        used, faces = np.unique(mesh.faces[patch], return_inverse=True)
        # In pixels of the nearest photo, so that the texture is finest where the photos are.
        points = (mesh.vertices[used] - mesh.vertices[used].mean(axis=0)) / np.median(footprints[used])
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
    # xatlas may overshoot by a tenth, and many devices cannot load a texture past the largest default.
    fit = min(max(side, _SIDES[1]) / max(atlas.width, atlas.height), 1)
    return cut, np.concatenate(coordinates).clip(0, 1), (round(fit * atlas.width), round(fit * atlas.height))
