"""Hands a capture to nerfstudio, in the trained frame and at the training size."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from nerfstudio.data.dataparsers.base_dataparser import DataParser, DataparserOutputs

from confmesh_ns.capture import Capture, Frame, Shot, read_capture
from confmesh_ns.errors import InputError
from confmesh_ns.studio.cameras import to_nerfstudio
from confmesh_ns.studio.config import ConfmeshDataParserConfig

_MIN_IMAGE_SIZE = 16


class ConfmeshDataParser(DataParser):
    config: ConfmeshDataParserConfig

    def __init__(self, config: ConfmeshDataParserConfig) -> None:
        super().__init__(config)
        self.capture, self.frame = _read(config.data)

    def shots(self, split: str) -> list[Shot]:
        every, shots = self.config.hold_out_every, self.capture.shots
        if every < 0 or every == 1:
            raise InputError(f"--hold-out-every must be 0 or at least 2, not {every}.")
        if split != "train":
            shots = shots[:: every or 8]
        elif every:
            shots = [shot for index, shot in enumerate(shots) if index % every]
        return [self._for_training(shot) for shot in shots]

    def _for_training(self, shot: Shot) -> Shot:
        camera, limit = self.frame.camera_from_input(shot.camera), self.config.max_image_size
        assert limit is not None
        camera = camera.shrunk(max(max(camera.width, camera.height) / max(limit, 1), 1) * self.config.downscale_factor)
        if min(camera.width, camera.height) < _MIN_IMAGE_SIZE:
            raise InputError(f"{shot.path} would be {camera.width}×{camera.height}, under {_MIN_IMAGE_SIZE} pixels.")
        return replace(shot, camera=camera)

    def _generate_dataparser_outputs(self, split: str = "train", **kwargs: Any) -> DataparserOutputs:
        shots, frame = self.shots(split), self.frame
        return DataparserOutputs(
            image_filenames=[shot.path for shot in shots],
            cameras=to_nerfstudio([shot.camera for shot in shots]),
            dataparser_transform=torch.from_numpy(
                np.column_stack([frame.rotation, -frame.rotation @ frame.origin])
            ).float(),
            dataparser_scale=frame.scale,
            metadata={
                "shots": shots,
                "frame": frame,
                "points3D_xyz": torch.from_numpy(frame.from_input(self.capture.points)).float(),
                "points3D_rgb": torch.from_numpy(self.capture.colours),
            },
        )


@lru_cache(maxsize=1)
def _read(path: Path) -> tuple[Capture, Frame]:
    """A command reads its capture once, though it both plans and builds from it."""
    capture = read_capture(path)
    return capture, Frame.around(capture)
