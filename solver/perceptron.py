"""The error-correction procedure: take the rows in order, and add each one that the plane gets wrong."""

import math

import numpy as np
from numpy.typing import ArrayLike

from solver.arrays import Matrix, PointsLike, Vector, compiled
from solver.budget import Budget
from solver.errors import require, require_positive
from solver.problem import pose
from solver.result import MarginFit, Outcome
from solver.rows import Raw, add_row, row_dot


@compiled
def _passes(raw: Raw, signs: Vector, step: float, constant: float, state: Vector, ends: Matrix) -> int:
    """`state` is w, b and each row's corrections; each line of `ends` gets it as one pass leaves it.

    Returns how many passes made corrections, which is fewer than all if one needed none.
    """
    width = len(state) - len(signs) - 1
    normal, corrections = state[:width], state[width + 1 :]
    for done in range(len(ends)):
        clean = True
        for row in range(len(signs)):
            if signs[row] * (row_dot(raw, row, normal) + state[width]) <= 0:
                add_row(raw, row, step * signs[row], normal)
                state[width] += step * signs[row] * constant
                corrections[row] += 1
                clean = False
        if clean:
            return done
        for place in range(len(state)):
            ends[done, place] = state[place]
    return len(ends)


@compiled
def _fewest_errors(raw: Raw, signs: Vector, ends: Matrix, to_beat: int) -> tuple[int, int]:
    """The first of the planes with the fewest errors, if under `to_beat`, else −1; and its errors.

    Later planes tend to be better, so they are counted first, and the others' counts end early.
    """
    best, allowed, width = -1, to_beat - 1, ends.shape[1] - len(signs) - 1
    for end in range(len(ends) - 1, -1, -1):
        errors, normal = 0, ends[end, :width]
        for row in range(len(signs)):
            errors += signs[row] * (row_dot(raw, row, normal) + ends[end, width]) <= 0
            if errors > allowed:
                break
        if errors <= allowed:
            best, allowed = end, errors
    return best, allowed if best >= 0 else to_beat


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
    state = np.zeros(rows.width + 1 + rows.count)
    if start is not None:
        given, size = np.asarray(start, dtype=np.float64), rows.width + fit_intercept
        require(given.shape == (size,) and np.isfinite(given).all(), f"start must be {size} finite numbers.")
        state[:size] = given
    batch = max(1, min(max_passes, 10**8 // (rows.entries + 10 * rows.count), 2**21 // len(state)))
    kept, ends, fewest, separated = state, np.empty((batch, len(state))), rows.count + 1, False
    for done in range(0, max_passes, batch):
        some = ends[: max_passes - done]
        if separated := _passes(rows.raw, problem.signs, float(step), float(fit_intercept), state, some) < len(some):
            kept = state
            break
        end, fewest = _fewest_errors(rows.raw, problem.signs, some, fewest)
        kept = kept if end < 0 else some[end].copy()
        if budget.spent:
            break
    best, best_corrections, corrections = kept[: rows.width + 1], kept[rows.width + 1 :], state[rows.width + 1 :]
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
