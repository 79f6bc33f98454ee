"""The error-correction procedure: take the rows in order, and add each one that the plane gets wrong."""

import math

import numpy as np
from numpy.typing import ArrayLike

from solver.arrays import PointsLike, Vector, compiled
from solver.budget import Budget
from solver.errors import require, require_positive
from solver.problem import pose
from solver.result import MarginFit, Outcome
from solver.rows import Raw, add_row, row_dot


@compiled
def _passes(
    raw: Raw, signs: Vector, step: float, constant: float, count: int, plane: Vector, corrections: Vector,
    best_plane: Vector, best_corrections: Vector, fewest: int,
) -> tuple[bool, int]:  # fmt: skip
    """Returns whether a pass needed no correction, and the fewest errors that a plane had at the end of a pass."""
    normal = plane[:-1]
    for _ in range(count):
        clean = True
        for row in range(len(signs)):
            if signs[row] * (row_dot(raw, row, normal) + plane[-1]) <= 0:
                add_row(raw, row, step * signs[row], normal)
                plane[-1] += step * signs[row] * constant
                corrections[row] += 1
                clean = False
        errors = 0
        for row in range(0 if clean else len(signs)):
            errors += signs[row] * (row_dot(raw, row, normal) + plane[-1]) <= 0
            if errors >= fewest:
                break
        if errors < fewest:
            fewest = errors
            for column in range(len(plane)):
                best_plane[column] = plane[column]
            for row in range(len(signs)):
                best_corrections[row] = corrections[row]
        if clean:
            return True, fewest
    return False, fewest


def perceptron(
    points: PointsLike,
    signs: ArrayLike,
    step: float = 1.0,
    start: ArrayLike | None = None,
    fit_intercept: bool = True,
    max_passes: int = 1000,
    *,
    weights: ArrayLike | None = None,
    budget: Budget | None = None,
) -> MarginFit:
    """Where sign_i·(w·x_i + b) ≤ 0, add step·sign_i·(x_i, 1) to (w, b). `start` has any intercept last.

    SEPARATED means a whole pass without a correction. At a limit the outcome is STOPPED, with the plane that had
    the fewest errors at the end of a pass. The plane is `start` + Σ multiplier·sign·(row, 1), and `corrections`
    counts all that were made. Weights matter only where they are 0.
    """
    require_positive(step=step, max_passes=max_passes)
    problem, budget = pose(points, signs, weights, math.inf, centre=False, compact=False), budget or Budget()
    rows = problem.rows
    plane, corrections = np.zeros(rows.width + 1), np.zeros(rows.count)
    if start is not None:
        given, size = np.asarray(start, dtype=np.float64), rows.width + fit_intercept
        require(given.shape == (size,) and np.isfinite(given).all(), f"start must be {size} finite numbers.")
        plane[:size] = given
    best, best_corrections, fewest, separated = plane.copy(), corrections.copy(), rows.count + 1, False
    batch = max(1, 10**7 // (rows.entries + 10 * rows.count))
    for done in range(0, max_passes, batch):
        separated, fewest = _passes(
            rows.raw, problem.signs, float(step), float(fit_intercept), min(batch, max_passes - done),
            plane, corrections, best, best_corrections, fewest,
        )  # fmt: skip
        if separated or budget.spent:
            break
    used, length = np.flatnonzero(best_corrections), float(np.linalg.norm(best[:-1]))
    least = float((problem.signs * (rows.times(best[:-1]) + best[-1])).min()) if separated else None
    fit = MarginFit(
        outcome=Outcome.SEPARATED if separated else Outcome.STOPPED,
        rows=used,
        multipliers=step * best_corrections[used],
        coefficients=best[:-1],
        intercept=float(best[-1]),
        width=None if least is None else 2 * least / length,
        corrections=int(corrections.sum()),
    )
    return problem.restore(fit)
