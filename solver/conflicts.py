"""Identical rows, found through a projection that gives equal rows equal keys."""

import numpy as np

from solver.arrays import Index, Vector
from solver.rows import Rows


def conflicting_pair(rows: Rows, signs: Vector) -> Index | None:
    """Two identical rows with opposite signs, if there are any."""
    _, spread = rows.moments
    direction = np.random.default_rng(0).standard_normal(rows.width) / np.where(spread > 0, spread, np.inf)
    keys = rows.times(direction, rows.all)  # row by row, since BLAS may round equal rows differently
    for key in np.intersect1d(keys[signs > 0], keys[signs < 0]):
        pair = np.array([np.argmax((keys == key) & (signs == sign)) for sign in (1, -1)])
        first, second = rows.block(pair)
        if np.array_equal(first, second):
            return pair
    return None
