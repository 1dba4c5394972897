"""Matching each photo with a fixed number of others, so that the work grows with the set and not with its square."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pycolmap
import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.system.files import write_whole
from confmesh_ns.system.progress import progress_bar

_NEXT = 2
"""Photos are matched with this many that follow them by name."""
_ALIKE = 12
"""They are also matched with this many that look most like them. More close more loops, and take longer."""
_WORDS, _VOCABULARY_SAMPLES = 32, 50_000
_BATCH = 100


def match_photos(names: Sequence[str], database: Path) -> None:
    """Matches the chosen pairs of these photos' keypoints, in a COLMAP database."""
    pairs, listing = choose_pairs(_signatures(names, database)), database.with_name("pairs.txt")
    pairing, verification = pycolmap.ImportedPairingOptions(match_list_path=listing), pycolmap.TwoViewGeometryOptions()
    verification.ransac.random_seed = 0
    with progress_bar("Matching photos", len(pairs)) as report:
        for first in range(0, len(pairs), _BATCH):
            write_whole(listing, "".join(f"{names[a]} {names[b]}\n" for a, b in pairs[first : first + _BATCH]).encode())
            pycolmap.match_image_pairs(database, pairing_options=pairing, verification_options=verification)
            report(first + _BATCH)


def choose_pairs(signatures: Tensor) -> list[tuple[int, int]]:
    """The pairs of indices to match, from the photos' [n, d] unit signatures."""
    count = len(signatures)
    alike = torch.cat([(rows @ signatures.T).topk(min(_ALIKE + 1, count)).indices for rows in signatures.split(1024)])
    pairs = {(min(a, b), max(a, b)) for a, row in enumerate(alike.tolist()) for b in row if a != b}
    return sorted(pairs | {(a, b) for a in range(count) for b in range(a + 1, min(a + 1 + _NEXT, count))})


def _signatures(names: Sequence[str], database: Path) -> Tensor:
    """A unit vector for each photo (VLAD): how its descriptors stray from a few typical ones of this capture."""
    generator = torch.Generator().manual_seed(0)
    with pycolmap.Database.open(database) as opened:

        def descriptors(name: str) -> Tensor:
            image = opened.read_image_with_name(name)
            found = np.array(opened.read_descriptors(image.image_id).data) if image else np.zeros((0, 128))
            return F.normalize(torch.from_numpy(found).float().view(-1, 128), dim=1)

        def shuffled(rows: Tensor) -> Tensor:
            return rows[torch.randperm(len(rows), generator=generator)]

        each = _VOCABULARY_SAMPLES // len(names) + 1
        sample = shuffled(torch.cat([shuffled(descriptors(name))[:each] for name in names]))
        if len(sample) < _WORDS:
            return torch.zeros(len(names), 1)
        words = sample[:_WORDS]
        for _ in range(8):
            words = F.normalize(words.index_add(0, (sample @ words.T).argmax(dim=1), sample), dim=1)
        signatures = torch.zeros(len(names), *words.shape)
        for signature, rows in zip(signatures, map(descriptors, names)):
            nearest = (rows @ words.T).argmax(dim=1)
            signature.copy_(F.normalize(signature.index_add(0, nearest, rows - words[nearest]), dim=1))
    return F.normalize((signatures - signatures.mean(dim=0)).flatten(1), dim=1)
