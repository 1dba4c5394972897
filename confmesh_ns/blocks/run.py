"""`confmesh reconstruct --blocks`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from confmesh_ns.blocks.block import Block
from confmesh_ns.blocks.cluster import Cluster, connect
from confmesh_ns.blocks.exposure import block_gains
from confmesh_ns.blocks.partition import partition
from confmesh_ns.blocks.piece import Piece, weld
from confmesh_ns.capture import Capture
from confmesh_ns.capture.saved import save_capture
from confmesh_ns.capture.survey import Survey
from confmesh_ns.export.run import export
from confmesh_ns.export.tidy import tidied
from confmesh_ns.meshing import Mesh
from confmesh_ns.pipeline.result import Result
from confmesh_ns.planning.limits import training_memory
from confmesh_ns.planning.sizing import gaussian_budget, image_size
from confmesh_ns.scene.camera import Camera
from confmesh_ns.settings import BlockSettings, ExportSettings
from confmesh_ns.studio.job import Job
from confmesh_ns.studio.stored import stored_report
from confmesh_ns.studio.unattended import preset_detail
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import only_one_at_work
from confmesh_ns.system.progress import say
from confmesh_ns.system.report import Report, current_report, stage

_PHOTOS_PER_BLOCK = 100
"""Before the overlap, which about doubles them. Larger blocks repeat less work, and each needs more memory."""
_WORKER_BYTES = 1_200_000_000
"""What a worker takes before it loads a block."""
_HEADROOM = 3
"""Pieces keep this many times their share of the faces, so that the last decimation can favour where detail is."""


def reconstruct_in_blocks(job: Job, settings: ExportSettings, split: BlockSettings, output: Path | None) -> Result:
    """Cuts the job's capture into blocks, trains and meshes each on Ray, and exports them as one mesh."""
    capture, frame, data, training = job.posed.capture, job.posed.frame, job.posed.path, job.training
    count = split.blocks if isinstance(split.blocks, int) else math.ceil(len(capture.shots) / _PHOTOS_PER_BLOCK)
    folder = job.folder / "blocks" / job.fingerprint(count)
    cameras = [frame.camera_from_input(shot.camera) for shot in capture.shots]
    points, cpu = frame.from_input(capture.points), torch.device("cpu")

    cells, blocks, largest = partition(cameras, points, count), [], 0
    with only_one_at_work(folder):
        for number, (cell, photos) in enumerate(cells):
            blocks.append(block := Block(number, cell, folder / f"block_{number:03d}", data, training, settings))
            own, near = [cameras[k] for k in photos], cell.padded().holds(points)
            size = training.max_image_size or image_size(cpu, own, preset_detail(training.preset))
            own = [camera.within(size) for camera in own]
            part = replace(
                capture,
                shots=[capture.shots[k] for k in photos],
                points=capture.points[near],
                colours=capture.colours[near],
            )
            save_capture(block.capture_file, data, part, frame)
            budget = training.budget or gaussian_budget(cpu, own, points[near], "budget")
            largest = max(largest, round(training_memory(cpu, own, budget)[cpu]))
        sizes = [len(photos) for _, photos in cells]
        say(f"{count} blocks of {min(sizes)} to {max(sizes)} photos, in {folder}")
        with connect(split.ray_address, count, _WORKER_BYTES + largest) as cluster:
            untrained = [(Block.train, block) for block in blocks if not block.pivots_file.exists()]
            with stage("training"):
                cluster.run("Training blocks", untrained, lambda: sum(block.progress() for block in blocks) / count)
            source = _Blocks(
                cluster,
                _evened(blocks),
                Survey(cameras, frame, capture.world),
                capture,
                _report_on(blocks, len(capture.shots) - capture.photo_count()),
                output.absolute() if output and split.tiles else None,
            )
            return Result(*export(source, settings, output), folder)


def _report_on(blocks: list[Block], further_faces: int) -> Report:
    """The report so far, with what the workers found."""
    report, parts = current_report(), [stored_report(block.run) for block in blocks]
    trained_on = np.concatenate([np.load(block.pivots_file)["poses"] for block in blocks])
    report.photos_used = len(np.unique(trained_on.round(6), axis=0)) - further_faces
    report.explained = float(np.median([part.explained or 0 for part in parts]))
    report.warnings += [
        f"in block {number}, {warning}" for number, part in enumerate(parts) for warning in part.warnings
    ]
    return report


def _evened(blocks: list[Block]) -> list[Block]:
    poses, exposures = ([np.load(block.pivots_file)[name] for block in blocks] for name in ("poses", "exposures"))
    return [replace(block, gain=gain) for block, gain in zip(blocks, block_gains(poses, exposures))]


@dataclass
class _Blocks:
    """A source to export from, whose Gaussians and photos stay with the workers."""

    cluster: Cluster
    blocks: list[Block]
    survey: Survey
    capture: Capture
    report: Report
    tiles_beside: Path | None

    @property
    def sharpest_cameras(self) -> Sequence[Camera]:
        return self.survey.cameras

    def around_subject(self, settings: ExportSettings) -> ExportSettings:
        """Blocks do not go with an object."""
        return settings

    @stage("meshing and refinement")
    def refined_mesh(self, settings: ExportSettings) -> Mesh:
        faces = min(max(_HEADROOM * settings.face_limit // len(self.blocks), 1000), settings.face_limit)
        calls, output = [], self.tiles_beside
        for block in self.blocks:
            tile = output and output.with_name(f"{output.stem}_tiles") / f"{block.folder.name}{output.suffix}"
            if tile or not block.piece_file(faces).exists():
                neighbours = [other for other in self.blocks if other.cell.touches(block.cell.padded())]
                calls.append((Block.cut_piece, block, neighbours, faces, tile))
        self.cluster.run("Meshing blocks", calls)
        pieces = [piece for block in self.blocks if (piece := Piece.load(block.piece_file(faces)))]
        if not pieces:
            raise InputError("nothing to mesh: no block has a surface that is seen, confident and in the crop box.")
        return tidied(weld(pieces), settings)

    def colours(self, points: np.ndarray, normals: np.ndarray, shrink: float) -> np.ndarray:
        parts = [(block, own) for block in self.blocks if len(own := np.flatnonzero(block.cell.holds(points)))]
        calls = [(Block.colours, block, points[own], normals[own], shrink) for block, own in parts]
        colours = np.zeros(points.shape, np.uint8)
        for (_, own), found in zip(parts, self.cluster.run("Colouring from photos", calls)):
            colours[own] = found
        return colours
