"""Matching each photo with a fixed number of others, so that the work grows with the set and not with its square."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pycolmap
import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.system.files import write_whole
from confmesh_ns.system.progress import progress_bar

_NEXT = 1, 2
"""Photos are matched with those that follow them by so many names."""
_ALIKE = range(1, 13)
"""They are also matched with those that look most like them. More close more loops, and take longer."""
_WORDS, _VOCABULARY_SAMPLES = 32, 50_000
_BATCH = 100


def match_photos(names: Sequence[str], database: Path) -> None:
    """Matches the chosen pairs of these photos' keypoints, in a COLMAP database."""
    with pycolmap.Database.open(database) as opened:

        def descriptors(index: int) -> Tensor:
            image = opened.read_image_with_name(names[index])
            found = np.array(opened.read_descriptors(image.image_id).data) if image else np.zeros((0, 128))
            return F.normalize(torch.from_numpy(found).float().view(-1, 128), dim=1)

        pairs = choose_pairs(signatures(len(names), descriptors), _ALIKE, _NEXT)
    listing = database.with_name("pairs.txt")
    pairing, verification = pycolmap.ImportedPairingOptions(match_list_path=listing), pycolmap.TwoViewGeometryOptions()
    verification.ransac.random_seed = 0
    with progress_bar("Matching photos", len(pairs)) as report:
        for first in range(0, len(pairs), _BATCH):
            write_whole(listing, "".join(f"{names[a]} {names[b]}\n" for a, b in pairs[first : first + _BATCH]).encode())
            pycolmap.match_image_pairs(database, pairing_options=pairing, verification_options=verification)
            report(first + _BATCH)


def choose_pairs(likeness: Tensor, ranks: Sequence[int], steps: Sequence[int]) -> list[tuple[int, int]]:
    """Pairs each photo with those of these `ranks` in likeness, and with those that follow it by these `steps`.

    `likeness` holds the photos' [n, d] unit signatures.
    """
    count = len(likeness)
    ranks = [rank for rank in ranks if rank < count]
    alike = torch.cat([(rows @ likeness.T).topk(ranks[-1] + 1).indices[:, ranks] for rows in likeness.split(1024)])
    pairs = {(min(a, b), max(a, b)) for a, row in enumerate(alike.tolist()) for b in row if a != b}
    return sorted(pairs | {(a, a + step) for step in steps for a in range(count - step)})


def signatures(count: int, descriptors: Callable[[int], Tensor]) -> Tensor:
    """A unit vector for each photo (VLAD): how its [n, 128] unit descriptors stray from the capture's typical ones."""
    generator = torch.Generator().manual_seed(0)

    def shuffled(rows: Tensor) -> Tensor:
        return rows[torch.randperm(len(rows), generator=generator)]

    each = _VOCABULARY_SAMPLES // count + 1
    sample = shuffled(torch.cat([shuffled(descriptors(index))[:each] for index in range(count)]))
    if len(sample) < _WORDS:
        return torch.zeros(count, 1)
    words = sample[:_WORDS]
    for _ in range(8):
        words = F.normalize(words.index_add(0, (sample @ words.T).argmax(dim=1), sample), dim=1)
    found = torch.zeros(count, *words.shape)
    for signature, rows in zip(found, map(descriptors, range(count))):
        nearest = (rows @ words.T).argmax(dim=1)
        signature.copy_(F.normalize(signature.index_add(0, nearest, rows - words[nearest]), dim=1))
    return F.normalize((found - found.mean(dim=0)).flatten(1), dim=1)
