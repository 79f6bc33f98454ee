"""A two-class problem, checked once and put in the form that the methods work on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from solver.arrays import Index, PointsLike, Vector
from solver.errors import require
from solver.result import MarginFit
from solver.rows import Rows, as_rows


@dataclass(frozen=True)
class Problem:
    """Rows x_i, signs y_i = ±1 and limits on the multipliers, 0 ≤ α_i ≤ limits[i] (infinite for a hard margin).

    `rows` are the caller's less `origin`, without rows of weight 0 and without most empty sparse columns.
    """

    rows: Rows
    signs: Vector
    limits: Vector
    origin: Vector
    kept_rows: Index | None
    kept_columns: Index | None
    given_width: int

    @property
    def hard(self) -> bool:
        return bool(np.isinf(self.limits[0]))

    @cached_property
    def mean_limit(self) -> float:
        return float(self.limits.mean())

    def sample(self, size: int) -> "Problem":
        """A smaller problem with about the same answer. The rarer class is sampled more densely."""
        random, chosen, limits = np.random.default_rng(0), [], []
        for side in (self.signs > 0, self.signs < 0):
            members = np.flatnonzero(side)
            count = min(len(members), max(size // 4, size * len(members) // len(side)))
            edges = np.arange(count + 1) * len(members) // count
            strata = np.diff(edges)
            chosen.append(members[edges[:-1] + (random.random(count) * strata).astype(np.int64)])
            limits.append(self.limits[chosen[-1]] * strata)
        rows = np.concatenate(chosen)
        return replace(self, rows=self.rows.take(rows), signs=self.signs[rows], limits=np.concatenate(limits))

    def restore(self, fit: MarginFit) -> MarginFit:
        """Number a fit's rows and columns as the caller does."""
        if self.kept_rows is not None:
            fit = replace(fit, rows=self.kept_rows[fit.rows], scores=None)
        if self.kept_columns is not None and fit.coefficients is not None:
            coefficients = np.zeros(self.given_width)
            coefficients[self.kept_columns] = fit.coefficients
            fit = replace(fit, coefficients=coefficients)
        return fit


def _one_a_row(name: str, values: ArrayLike, count: int) -> Vector:
    vector = np.array(values, dtype=np.float64)
    require(vector.shape == (count,), f"{name} must have one value for each of {count} rows, not {vector.shape}.")
    return vector


def checked_weights(weights: ArrayLike, count: int) -> Vector:
    given = _one_a_row("weights", weights, count)
    require(0 <= given.min() <= given.max() < np.inf, "Every weight must be finite and not negative.")
    return given


def _without_empty_columns(rows: Rows) -> tuple[Rows, Index | None]:
    """Hashed features leave most columns empty, and each would cost time in every step."""
    if rows.dense or not 0 < rows.entries < 2 * rows.width:
        return rows, None
    points, used = rows.points, np.zeros(rows.width, dtype=bool)
    used[points.indices] = True
    columns, places = np.flatnonzero(used), np.empty(rows.width, np.int32)
    places[columns] = np.arange(len(columns))
    parts = points.data, places[points.indices], points.indptr
    return Rows(scipy.sparse.csr_array(parts, (rows.count, len(columns)))), columns


def pose(
    points: PointsLike,
    signs: ArrayLike,
    weights: ArrayLike | None,
    c: float,
    *,
    centre: bool = True,
    compact: bool = True,
) -> Problem:
    """Check the arguments. `centre` is for methods whose answer does not depend on the origin."""
    rows = as_rows(points)
    count, width = rows.count, rows.width
    sides = _one_a_row("signs", signs, count)
    require((np.abs(sides) == 1).all(), "Every sign must be +1 or -1.")
    limits, kept_rows = np.full(count, float(c)), None
    if weights is not None:
        given = checked_weights(weights, count)
        if not given.all():
            kept_rows = np.flatnonzero(given)
            rows, sides, given = rows.take(kept_rows), sides[kept_rows], given[kept_rows]
        limits = c * given
    require(abs(sides.sum()) < len(sides), "Both signs must occur among the rows that have weight.")
    rows, kept_columns = _without_empty_columns(rows) if compact else (rows, None)
    rows.check(by_moments=math.isinf(c))
    rows, origin = (centre and rows.centred) or (rows, np.zeros(rows.width))
    return Problem(rows, sides, limits, origin, kept_rows, kept_columns, width)
