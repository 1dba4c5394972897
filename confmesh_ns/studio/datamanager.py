"""Serves undistorted photos, with cameras that match them from the start."""

from __future__ import annotations

from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from nerfstudio.cameras.cameras import Cameras
from nerfstudio.data.datamanagers.full_images_datamanager import FullImageDatamanager
from nerfstudio.data.datasets.base_dataset import InputDataset

from confmesh_ns.planning.limits import cache_bytes
from confmesh_ns.scene.photo import Photo
from confmesh_ns.system.progress import say

if TYPE_CHECKING:
    from confmesh_ns.studio.config import ConfmeshDataManagerConfig


class PhotoDataset(InputDataset):
    @property
    def photos(self) -> list[Photo]:
        return self.metadata["photos"]()

    def get_numpy_image(self, image_idx: int) -> np.ndarray:
        return self.photos[image_idx].pixels.numpy()


class ConfmeshDataManager(FullImageDatamanager[PhotoDataset]):
    config: ConfmeshDataManagerConfig
    cached_train: list[dict[str, Any]]

    def __init__(self, config: ConfmeshDataManagerConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        self.train_cameras = self.train_dataset.cameras
        self._order: list[int] = self.train_unseen_cameras

    @property
    def train_photos(self) -> list[Photo]:
        return [batch["photo"] for batch in self.cached_train]

    def next_train(self, step: int) -> tuple[Cameras, dict[str, Any]]:
        """The photo depends on the step alone, so a resumed run sees the same ones as an unbroken run."""
        while len(self._order) <= step:
            self._order += self.sample_train_cameras()
        index = self._order[step]
        camera = self.train_cameras[index : index + 1]
        camera.metadata = {"cam_idx": index}
        return camera, dict(self.cached_train[index])

    @cached_property
    def fixed_indices_eval_dataloader(self) -> list[tuple[Cameras, dict[str, Any]]]:  # type: ignore[override]
        """The viewer reads every plain property as it starts, which would load these photos for nothing."""
        return super().fixed_indices_eval_dataloader

    def get_eval_rays_per_batch(self) -> int:
        return self.get_train_rays_per_batch()

    def _load_images(self, split: str, cache_images_device: str) -> list[dict[str, Any]]:
        dataset = self.train_dataset if split == "train" else self.eval_dataset
        if split != "train" and set(dataset.image_filenames) & set(self.train_dataset.image_filenames):
            say("These photos were also trained on. For held-out scores, train with --hold-out-every (see --help).")
        device = torch.device(self.device if cache_images_device == "gpu" else "cpu")
        room, totals = cache_bytes(device), accumulate(photo.nbytes for photo in dataset.photos)
        photos = [photo.to(device) if total <= room else photo for photo, total in zip(dataset.photos, totals)]
        return [{"image_idx": index, "image": photo.pixels, "photo": photo} for index, photo in enumerate(photos)]
