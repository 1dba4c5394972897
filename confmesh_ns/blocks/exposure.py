"""One exposure for all blocks. Each keeps the average of its own photos, and the photos that they share link them."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import lsqr


def block_gains(poses: Sequence[np.ndarray], exposures: Sequence[np.ndarray]) -> np.ndarray:
    """[blocks, 3], from each block's photos, told apart by their rows of `poses`, and their log exposures there."""
    photos = np.unique(np.concatenate(poses).round(6), axis=0, return_inverse=True)[1].ravel()
    blocks = np.repeat(np.arange(len(poses)), [len(rows) for rows in poses])
    # A photo's exposure in a block is its true exposure plus the block's gain.
    rows, columns = np.tile(np.arange(len(photos)), 2), np.concatenate([blocks, len(poses) + photos])
    system = coo_array((np.ones(len(rows)), (rows, columns))).tocsr()
    solution = np.column_stack([lsqr(system, channel)[0] for channel in np.concatenate(exposures).T])
    return np.exp(solution[: len(poses)] + solution[len(poses) :].mean(axis=0))
