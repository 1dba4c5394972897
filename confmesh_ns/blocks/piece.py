"""One block's part of the mesh, and welding the parts together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from confmesh_ns.export.tidy import tidy_faces
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.mesh import renumber
from confmesh_ns.remeshing.decimate import decimated
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.settings import ExportSettings
from confmesh_ns.system.files import whole_or_nothing

_PARTS = "vertices", "faces", "normals", "colours", "confidences"


@dataclass(frozen=True)
class Piece:
    """One block's mesh, and the vertices that it shares with its neighbours."""

    mesh: Mesh
    seam: np.ndarray
    """[V, 2]: for a vertex that another piece may share, the names of the pivots that it lies between. Otherwise −1."""

    @property
    def on_seam(self) -> np.ndarray:
        return self.seam[:, 0] >= 0

    def tidied(self, settings: ExportSettings) -> "Piece | None":
        return self.with_faces(tidy_faces(self.mesh, settings, anchored=self.on_seam))

    def with_faces(self, faces: np.ndarray) -> "Piece | None":
        used, faces = renumber(faces, len(self.seam))
        return Piece(self.mesh.rebuilt(used, faces), self.seam[used]) if len(faces) else None

    def decimated(self, faces: int, footprints: np.ndarray) -> "Piece":
        return self.redrawn(decimated(Draft.of(self.mesh, footprints, self.on_seam), faces))

    def redrawn(self, draft: Draft) -> "Piece":
        """The piece with the vertices and faces of `draft`, which was made from it with the seam pinned."""
        return Piece(draft.finished(self.mesh), self.seam[draft.origins])

    @staticmethod
    def save(piece: "Piece | None", path: Path) -> None:
        arrays = {"seam": piece.seam} | {name: getattr(piece.mesh, name) for name in _PARTS} if piece else {}
        with whole_or_nothing(path) as partial:
            np.savez(partial, **arrays)  # type: ignore[arg-type]

    @staticmethod
    def load(path: Path) -> "Piece | None":
        with np.load(path) as saved:
            return Piece(Mesh(*(saved[name] for name in _PARTS)), saved["seam"]) if saved else None


def weld(pieces: Sequence[Piece]) -> Mesh:
    """Joins the pieces into one mesh. Vertices that lie between the same two pivots become one."""
    starts = np.cumsum([0, *(len(piece.seam) for piece in pieces)])
    meshes = [replace(piece.mesh, faces=piece.mesh.faces + start) for piece, start in zip(pieces, starts)]
    mesh = Mesh(**{name: np.concatenate([getattr(mesh, name) for mesh in meshes]) for name in _PARTS})  # type: ignore[arg-type]
    seam = np.concatenate([piece.seam for piece in pieces])
    shared, merged = np.flatnonzero(seam[:, 0] >= 0), np.arange(len(seam))
    _, first, groups = np.unique(seam[shared], axis=0, return_index=True, return_inverse=True)
    merged[shared] = shared[first][groups.ravel()]
    faces = merged[mesh.faces]
    mesh = mesh.with_faces(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])
    return mesh.moved_to(mesh.vertices)
