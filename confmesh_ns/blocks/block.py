"""What a worker does with one block. Each step keeps its result in the block's folder, and is never done twice.

A block is trained on the whole of its photos, so what they show outside its cell has Gaussians of its own and makes no
false surface inside. Then blocks share their pivots. Neighbours triangulate the same points along their border, each
keeps the tetrahedra in its own cell, and so their faces meet edge to edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from confmesh_ns.blocks.partition import Cell
from confmesh_ns.blocks.piece import Piece
from confmesh_ns.capture.survey import Survey
from confmesh_ns.export.source import TrainedScene, crop_box, footprints_at
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.delaunay import triangulate
from confmesh_ns.scene.camera import Camera
from confmesh_ns.settings import ExportSettings, TrainingSettings
from confmesh_ns.system.files import fingerprint, whole_or_nothing
from confmesh_ns.system.report import reporting

_ENDLESS = 1e30


@dataclass
class Block:
    """One cell of a large capture. It is sent to a Ray worker for each of its steps."""

    number: int
    cell: Cell
    folder: Path
    data: Path
    training: TrainingSettings
    settings: ExportSettings
    gain: np.ndarray | float = 1.0
    """The factor, for each colour channel, that takes this block's colours to the exposure that all blocks share."""

    @property
    def capture_file(self) -> Path:
        return self.folder / "capture.npz"

    @property
    def pivots_file(self) -> Path:
        return self.folder / f"pivots-{self.settings.rule or 'own'}.npz"

    @property
    def run(self) -> Path:
        return next(self.folder.glob("confmesh*/run"))

    def piece_file(self, faces: int) -> Path:
        return self.folder / f"piece-{fingerprint([], self.folder, self.settings, faces)}.npz"

    def progress(self) -> float:
        """The share of training that is done. It is read from the shared folder, so it holds across machines."""
        return 1 if self.pivots_file.exists() else 0.95 * len(list(self.folder.glob("progress/*"))) / 50

    @cached_property
    def scene(self) -> TrainedScene:
        from confmesh_ns.studio.runs import open_run

        return open_run(self.run / "config.yml", self.data).as_asked(self.settings)

    @property
    def survey(self) -> Survey:
        return self.scene.survey

    @property
    def sharpest_cameras(self) -> Sequence[Camera]:
        return self.scene.sharpest_cameras

    def train(self) -> None:
        """Trains the block, and saves the pivots in its cell and each photo's exposure."""
        from confmesh_ns.capture.input import PosedInput
        from confmesh_ns.studio.job import Job
        from confmesh_ns.studio.unattended import plan, train

        padded = self.cell.padded()
        region = tuple(np.clip([*padded.low, *padded.high], -_ENDLESS, _ENDLESS).tolist())
        job = Job(PosedInput.read(self.data, self.capture_file), self.folder, self.training, name="run", region=region)
        (marks := self.folder / "progress").mkdir(exist_ok=True)
        with reporting():
            train(plan(job), lambda done: (marks / str(int(49 * done))).touch())

        pivots, empty = (values.numpy(force=True) for values in self.scene.mesher.pivots())
        own, appearance = self.cell.holds(pivots), self.scene.objective.appearance
        assert appearance
        exposures = appearance.log_exposures().numpy(force=True)
        poses = np.array([[*camera.rotation.flat, *camera.translation] for camera in self.survey.cameras])
        with whole_or_nothing(self.pivots_file) as partial:
            np.savez(partial, pivots=pivots[own], empty=empty[own], exposures=exposures, poses=poses)

    def cut_piece(self, neighbours: Sequence["Block"], faces: int, tile: Path | None) -> None:
        """Saves the block's part of the mesh with at most `faces`, and a finer copy as `tile`.

        `neighbours` includes the block itself.
        """
        piece = self._whole_piece(neighbours)
        if piece:
            piece = piece.tidied(self.settings)
        if piece:
            piece = piece.redrawn(self.scene.refined(piece.mesh, crop_box(self.settings), piece.on_seam))
        if piece and tile:
            from confmesh_ns.export.placement import Placement
            from confmesh_ns.export.run import coloured, write

            whole = piece.mesh
            piece = piece.decimated(self.settings.face_limit, footprints_at(whole.vertices, self))
            with reporting() as report:
                report.include(self.scene.report)
                write(coloured(piece.mesh, whole, self, self.settings), Placement(self.survey), tile)
        Piece.save(piece and piece.decimated(faces, footprints_at(piece.mesh.vertices, self)), self.piece_file(faces))

    def colours(self, points: np.ndarray, normals: np.ndarray, shrink: float) -> np.ndarray:
        """As `Palette.colours`, at the shared exposure."""
        return self._evened(self.scene.colours(points, normals, shrink))

    def _evened(self, colours: np.ndarray) -> np.ndarray:
        return np.clip(colours * np.float32(self.gain), 0, 255).round().astype(np.uint8)

    def _whole_piece(self, neighbours: Sequence["Block"]) -> Piece | None:
        pivots, empty, names = map(np.concatenate, zip(*(other._pivots_in(self.cell.padded()) for other in neighbours)))
        if len(pivots) < 5:
            return None
        tetrahedra = triangulate(torch.from_numpy(pivots)).numpy()
        own = self.cell.holds(pivots[tetrahedra].mean(axis=1, dtype=float))
        on_border = np.zeros(len(pivots), bool)
        on_border[tetrahedra[~own]] = True

        mesher = self.scene.mesher
        device = mesher.gaussians.means.device
        contour = mesher.seen_contour(*(torch.from_numpy(a).to(device) for a in (pivots, empty, tetrahedra[own])))
        if box := crop_box(self.settings):
            contour = contour.within(box)
        if not len(contour.faces):
            return None
        mesh: Mesh = mesher.painted(contour.vertices, contour.faces)
        edges = contour.edges.numpy(force=True)
        on_seam = on_border[edges].all(axis=1)
        piece = Piece(replace(mesh, colours=self._evened(mesh.colours)), np.where(on_seam[:, None], names[edges], -1))
        return piece.with_faces(mesh.faces[mesher.supported(mesh, on_seam)])

    def _pivots_in(self, cell: Cell) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """This block's pivots in `cell`: [n, 3] positions, whether each is empty, and ids that all blocks share."""
        with np.load(self.pivots_file) as saved:
            chosen = np.flatnonzero(cell.holds(saved["pivots"]))
            return saved["pivots"][chosen], saved["empty"][chosen], self.number << 32 | chosen
