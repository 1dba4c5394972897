"""Matches between pairs of photos. They are found without the poses, and so can judge them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from confmesh_ns.checks.keypoints import Keypoints
from confmesh_ns.posing.pairs import choose_pairs, signatures
from confmesh_ns.system.progress import with_progress

_RANKS, _STEPS = (1, 2, 4, 8), (1, 3)
"""A photo is matched with those that rank so in likeness, and with those that follow it by so many names. Close photos
match surely, and distant ones show a fault best."""
_RATIO = 0.8
"""A keypoint's best match must be this much closer than its second best."""
_FEWEST = 15
"""Fewer matches than this can agree by chance."""
_TOLERANCE = 0.003
"""How far a match may lie from the pair's own epipolar geometry, as a share of the keypoints' spread."""


class Pair(NamedTuple):
    photos: tuple[int, int]
    keypoints: np.ndarray
    """[2, n]: the indices of the matched keypoints in each photo."""


def match_photos(keypoints: Sequence[Keypoints], ranks: Sequence[int] = _RANKS) -> list[Pair]:
    """The pairs of photos that overlap, out of a few for each photo."""
    likeness = signatures(len(keypoints), lambda index: keypoints[index].descriptors.float())
    pairs = with_progress(choose_pairs(likeness, ranks, _STEPS), "Matching keypoints")
    found = (Pair((a, b), _match(keypoints[a], keypoints[b])) for a, b in pairs)
    return [pair for pair in found if pair.keypoints.shape[1] >= _FEWEST]


def _match(a: Keypoints, b: Keypoints) -> np.ndarray:
    if min(len(a.pixels), len(b.pixels)) < _FEWEST:
        return np.empty((2, 0), int)
    cosines = a.descriptors.float() @ b.descriptors.float().T
    best, nearest = cosines.topk(2, dim=1)
    distinct = (1 - best[:, 0] < _RATIO**2 * (1 - best[:, 1])) & (best[:, 0] == cosines.amax(dim=0)[nearest[:, 0]])
    matches = torch.stack([torch.arange(len(best)), nearest[:, 0]])[:, distinct].numpy()
    if matches.shape[1] < _FEWEST:
        return matches
    tolerance = _TOLERANCE * np.ptp(a.pixels, axis=0).max()
    _, inliers = cv2.findFundamentalMat(a.pixels[matches[0]], b.pixels[matches[1]], cv2.FM_RANSAC, tolerance, 0.99, 500)
    return matches[:, :0] if inliers is None else matches[:, inliers[:, 0] > 0]
