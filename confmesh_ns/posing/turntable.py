"""Masks for a subject that turns before a fixed camera. What stays still would say that nothing has moved."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from confmesh_ns.capture.images import decode, open_image, orientation, turned_size
from confmesh_ns.capture.pixels import read_each
from confmesh_ns.system.files import make_folder, writing
from confmesh_ns.system.progress import say, silently, with_progress
from confmesh_ns.system.report import reporting

_GLANCE, _SIZE = 96, 960
"""The pixels a side at which photos are compared to tell a turntable, and at which masks are made."""
_ALIKE = 16
"""The levels by which a still pixel may differ in any channel."""
_STILL = 0.7
"""Two photos are from one place if this share of their borders is alike."""
_SHORTEST, _SAMPLES = 6, 24
"""The fewest photos from one place that show its backdrop, and the most that are used to find that."""
_SPECK = 2e-3
"""Smaller parts of the picture that move are noise."""


def turntable_masks(photos: Sequence[Path], folder: Path) -> list[Path | None]:
    """A mask in `folder` for each photo, if the camera stood still in one place or a few. Otherwise None for all."""
    masks: list[Path | None] = [None] * len(photos)
    starts = np.unique(np.linspace(0, max(len(photos) - 4, 0), 7).astype(int))
    glances = _read([photos[min(k + step, len(photos) - 1)] for k in starts for step in (0, 3)], _GLANCE)
    if np.mean([_same_place(a, b) for a, b in zip(glances[::2], glances[1::2])]) < 0.5:
        return masks
    runs = [run for run in _runs(_read(photos, _GLANCE)) if len(run) >= _SHORTEST]
    if sum(map(len, runs)) < 0.7 * len(photos):
        return masks
    make_folder(folder)
    for run in runs:
        samples = _read([photos[k] for k in run[:: -(-len(run) // _SAMPLES)]], _SIZE)
        backdrop, known = _backdrop([sample for sample in samples if sample is not None])
        for k in with_progress(run, "Masking the backdrop"):
            if (photo := _read([photos[k]], _SIZE)[0]) is not None:
                masks[k] = path = folder / f"{k:06d}.png"
                with writing(path):
                    Image.fromarray(_moving(photo, backdrop, known)).save(path)
    say("The camera stood still while the subject turned, so what does not move is left out.")
    return masks


def _read(photos: Sequence[Path], side: int) -> list[np.ndarray | None]:
    """Upright [H, W, 3] pixels, or None for a photo that is damaged or has its own transparency."""

    def read(path: Path) -> np.ndarray | None:
        with open_image(path) as image:
            turn = orientation(image)
            width, height = np.multiply(turned_size(image.size, turn), min(side / max(image.size), 1)).round().clip(1)
            rgba = decode(image, (int(width), int(height)), turn)
        return rgba[..., :3].copy() if rgba[..., 3].min() > 127 else None

    with silently(), reporting():  # The next stage names those that are damaged.
        return read_each(read, photos, "")


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _exposed_as(photo: np.ndarray, other: np.ndarray) -> np.ndarray:
    """An automatic exposure follows the subject as it turns."""
    gains = np.median((_border(other) + 10.0) / (_border(photo) + 10.0), axis=0).clip(0.7, 1.4)
    return cv2.transform(photo, np.column_stack([np.diag(gains), 10 * gains - 10]))


def _alike(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return cv2.inRange(cv2.absdiff(a, b), (0, 0, 0), (_ALIKE,) * 3) > 0  # type: ignore[call-overload]


def _same_place(a: np.ndarray | None, b: np.ndarray | None) -> bool:
    if a is None or b is None or a.shape != b.shape:
        return False
    return _border(_alike(_exposed_as(a, b), b)).mean() > _STILL


def _runs(glances: Sequence[np.ndarray | None]) -> list[list[int]]:
    """The indices of the photos from each place. An odd one does not end a run."""
    runs: list[list[int]] = []
    for k, glance in enumerate(glances):
        if run := next((run for run in runs[-3:] if _same_place(glance, glances[run[0]])), None):
            run.append(k)
        else:
            runs.append([k])
    return runs


def _backdrop(samples: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's most usual colour, and [H, W] flags for where that is the backdrop's."""
    samples = [_exposed_as(sample, samples[0]) for sample in samples]
    smooth = [cv2.blur(sample, (3, 3)) for sample in samples]
    votes = np.array([sum(_alike(a, b).view(np.uint8) for b in smooth) for a in smooth])
    usual, share = _most(smooth, votes), votes.max(axis=0) / len(samples)
    parts = ndimage.label(share > 0.9)[0]
    outer = np.isin(parts, _border(parts)) & (parts > 0)
    # Where the subject mostly is, its own colours are the usual ones. So each counts by how like the backdrop's it is.
    passing = np.concatenate([sample[(share > 0.6) & ~_alike(sample, usual)] for sample in smooth])
    backdrop, subject = (
        ndimage.gaussian_filter(
            np.bincount(_bins(colours), minlength=16**3).reshape(16, 16, 16) / max(len(colours), 1), 0.5
        ).ravel()
        for colours in (usual[outer], passing)
    )
    bins, steady = _bins(np.array(smooth)), votes > len(samples) / 2
    votes = votes * ((backdrop > subject / 4)[bins] | (steady & (subject < 4e-5)[bins]))
    return np.where(outer[..., None], usual, _most(smooth, votes)), outer | (votes.max(axis=0) >= 2)


def _most(samples: Sequence[np.ndarray], votes: np.ndarray) -> np.ndarray:
    return np.take_along_axis(np.array(samples), votes.argmax(axis=0)[None, ..., None], axis=0)[0]


def _bins(colours: np.ndarray) -> np.ndarray:
    return (colours // 16) @ np.array([256, 16, 1], np.int16)


def _moving(photo: np.ndarray, backdrop: np.ndarray, known: np.ndarray) -> np.ndarray:
    moving = ~(_alike(cv2.blur(_exposed_as(photo, backdrop), (3, 3)), backdrop) & known)
    for value in (False, True):  # Specks of the subject match the backdrop by chance, and specks of that flicker.
        parts = ndimage.label(moving == value)[0]
        moving ^= (moving == value) & (np.bincount(parts.ravel())[parts] < _SPECK * moving.size / (1 if value else 4))
    return ndimage.binary_erosion(moving, border_value=1)  # The blur has widened it.
