"""A Newton step on the free rows together. With a large c, pairs of rows alone need a great many steps."""

import numpy as np
import scipy.linalg

from solver.arrays import Matrix, Vector

_ROUNDS = 12
_RIDGE = 3e-5  # keeps the step from racing along directions that the kernel hardly bends


def face_step(gram: Matrix, wanted: Vector, lows: Vector, highs: Vector) -> Vector | None:
    """A change δ between `lows` and `highs`, with Σδ = 0, that nearly maximises wanted·δ − ½δᵀKδ.

    K is factorised once, in its own precision. Rows that the step takes past a limit are pinned there, as further
    equality constraints in a Schur complement, and the step is found again.
    """
    size, real = len(wanted), gram.dtype
    scale = float(np.abs(gram[0]).max()) or 1.0
    factorise, triangular = scipy.linalg.get_lapack_funcs(("potrf", "trtrs"), (gram,))
    for ridge in (_RIDGE, 10 * _RIDGE):
        shifted = gram + 1.1 * scale  # changes nothing while Σδ = 0, and makes up for the RBF kernel's −1
        shifted.flat[:: size + 1] += ridge * scale
        factor, failed = factorise(shifted.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            break
    else:
        return None

    def forward(right: Matrix, trans: int = 0) -> Matrix:
        return np.asarray(triangular(factor, right.astype(real, copy=False), lower=True, trans=trans)[0], np.float64)

    pull, constraints, values = forward(wanted), forward(np.ones((size, 1))), np.zeros(1)
    pinned = np.empty(0, dtype=np.int64)
    for _ in range(_ROUNDS):
        _, prices, failed = scipy.linalg.lapack.dposv(constraints.T @ constraints, constraints.T @ pull - values)
        if failed:
            return None
        change = forward(pull - constraints @ prices, trans=1)
        change[pinned] = values[1:]
        loose = np.ones(size, dtype=bool)
        loose[pinned] = False
        change[loose] -= change.sum() / (size - len(pinned))  # what rounding left of Σδ
        beyond = np.flatnonzero((change < lows) | (change > highs))
        if len(beyond) == 0:
            return change
        if len(pinned) + len(beyond) > 0.6 * size:
            return None
        units = np.zeros((size, len(beyond)), real, order="F")
        units[beyond, np.arange(len(beyond))] = 1
        constraints, pinned = np.hstack([constraints, forward(units)]), np.concatenate([pinned, beyond])
        values = np.concatenate([values, np.clip(change[beyond], lows[beyond], highs[beyond])])
    return None
