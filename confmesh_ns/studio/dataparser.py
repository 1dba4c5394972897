"""Hands a capture to nerfstudio, in the trained frame and at the training size."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from nerfstudio.data.dataparsers.base_dataparser import DataParser, DataparserOutputs

from confmesh_ns.capture import Shot
from confmesh_ns.capture.pixels import at_full_size, load_photo, read_each
from confmesh_ns.capture.reading import require_enough
from confmesh_ns.capture.survey import Survey
from confmesh_ns.planning.limits import cache_bytes
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.originals import Originals
from confmesh_ns.scene.photo import Photo
from confmesh_ns.settings import MIN_IMAGE_SIZE
from confmesh_ns.studio.cameras import to_nerfstudio
from confmesh_ns.studio.stored import stored_input
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.spill import Spill

if TYPE_CHECKING:
    from confmesh_ns.studio.config import ConfmeshDataParserConfig


class ConfmeshDataParser(DataParser):
    config: ConfmeshDataParserConfig

    def __init__(self, config: ConfmeshDataParserConfig) -> None:
        super().__init__(config)
        posed = config.posed or stored_input(config.find_run(), config.data, config.poses)
        self.capture, self.frame = posed.capture, posed.frame
        self._spill = Spill(cache_bytes(torch.device("cpu")), config.scratch or Path(tempfile.gettempdir()))
        self._loaded: dict[int, Photo | None] = {}

    def shots(self, split: str) -> list[Shot]:
        return [self._for_training(index) for index in self._indices(split)]

    def photos(self, split: str) -> list[tuple[Shot, Photo]]:
        """The split's photos that can be decoded. Only loading shows which, so it is done here."""
        indices = self._indices(split)
        if new := [index for index in indices if index not in self._loaded]:
            self._loaded |= zip(new, read_each(self._load, [self._for_training(k) for k in new], "Loading photos"))
        return [(self.capture.shots[index], photo) for index in indices if (photo := self._loaded[index])]

    def originals(self, trained: Sequence[Camera]) -> Originals:
        """The photos that have the poses of the `trained` cameras."""
        shots = (replace(self._in_trained_frame(index), depth=None) for index in self._indices("train"))
        # Training leaves out photos that cannot be decoded, so the cameras may skip some of the shots.
        found = [shot for camera in trained if (shot := next((s for s in shots if s.camera.has_pose_of(camera)), None))]
        if len(found) < len(trained):
            raise InputError("the checkpoint was trained on other photos or poses than the data now has.")
        return Originals(list(map(at_full_size, found)), lambda k, camera: load_photo(replace(found[k], camera=camera)))

    def _load(self, shot: Shot) -> Photo:
        return load_photo(shot).moved(self._spill)

    def _indices(self, split: str) -> list[int]:
        every, indices = self.config.hold_out_every, range(len(self.capture.shots))
        if every < 0 or every == 1:
            raise InputError(f"--hold-out-every must be 0 or at least 2, not {every}.")
        held_out = [self.capture.shots[k].held_out or bool(every and not k % every) for k in indices]
        if split == "train":
            return [k for k in indices if not held_out[k]]
        return [k for k in indices if held_out[k]] or list(indices[::8])

    def _in_trained_frame(self, index: int) -> Shot:
        return self.frame.shot_from_input(self.capture.shots[index])

    def _for_training(self, index: int) -> Shot:
        shot = self._in_trained_frame(index)
        camera, limit = shot.camera, self.config.max_image_size
        assert limit is not None
        camera = camera.shrunk(max(max(camera.width, camera.height) / max(limit, 1), 1) * self.config.downscale_factor)
        if min(camera.width, camera.height) < MIN_IMAGE_SIZE:
            raise InputError(f"{shot.path} would be {camera.width}×{camera.height}, under {MIN_IMAGE_SIZE} pixels.")
        return replace(shot, camera=camera)

    def _generate_dataparser_outputs(self, split: str = "train", **kwargs: Any) -> DataparserOutputs:
        named, frame = self.photos(split) or self.photos("train")[:1], self.frame
        if split == "train":
            require_enough(len(named) + bool(self.config.hold_out_every), self.config.data)
        photos = [photo for _, photo in named]
        faces = tuple(k for k in range(1, len(named)) if named[k][0].face and named[k][0].path == named[k - 1][0].path)
        return DataparserOutputs(
            image_filenames=[shot.path for shot, _ in named],
            cameras=to_nerfstudio([photo.camera for photo in photos]),
            dataparser_transform=torch.from_numpy(
                np.column_stack([frame.rotation, -frame.rotation @ frame.origin])
            ).float(),
            dataparser_scale=frame.scale,
            metadata={
                "photos": lambda: photos,  # nerfstudio makes deep copies of this, and leaves a function alone.
                "originals": lambda: self.originals([photo.camera for photo in photos]),
                "data": self.config.data,
                "survey": Survey([photo.camera for photo in photos], frame, self.capture.world, faces),
                "points3D_xyz": torch.from_numpy(frame.from_input(self.capture.points)).float(),
                "points3D_rgb": torch.from_numpy(self.capture.colours),
            },
        )
