"""Passes over the active rows: how far they are from the optimum, which to work on, and which to set aside.

In β = α·y, each between a floor and a ceiling, the dual's gradient is g = y·(1 + excess) − score. At the
optimum there is an intercept b with g ≤ b wherever β can rise, and g ≥ b wherever it can fall.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Index, Mask, Vector, compiled

_BUCKETS = 1024
_LOWEST = -(2**63)


@compiled
def _ordered(bits: Any) -> Any:
    """Between a float's bits and an integer that orders as it does, either way. Only an integer maximum vectorises."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


@compiled
def survey(
    gradient: Vector, beta: Vector, floors: Vector, ceilings: Vector, excess: float
) -> tuple[float, float, float, float, int]:
    """The highest g that can rise and the lowest that can fall; the b that the free rows want on average; the duality
    gap Σ C·max(0, r) − α·r at that b, for margins without their `excess`; and the number of free rows.
    """
    top = bottom = _ordered(np.float64(-np.inf).view(np.int64))
    wanted, free = 0.0, 0
    for row in range(len(beta)):
        can_rise, can_fall = beta[row] < ceilings[row], beta[row] > floors[row]
        top = max(top, _ordered(np.float64(gradient[row]).view(np.int64)) if can_rise else _LOWEST)
        bottom = max(bottom, _ordered(np.float64(-gradient[row]).view(np.int64)) if can_fall else _LOWEST)
        wanted += gradient[row] if can_rise & can_fall else 0.0
        free += can_rise & can_fall
    highest, lowest = np.int64(_ordered(top)).view(np.float64), -np.int64(_ordered(bottom)).view(np.float64)
    intercept, slack = wanted / free if free else (highest + lowest) / 2, 0.0
    for row in range(len(beta)):
        lead = gradient[row] - intercept - (excess if ceilings[row] > 0 else -excess)
        rise, fall = ceilings[row] - beta[row], floors[row] - beta[row]
        slack += lead * (rise if lead > 0 else fall if lead < 0 else 0.0)
    return highest, lowest, intercept, slack, free


@compiled
def _mark_worst(
    gradient: Vector, beta: Vector, ends: Vector, edge: float, span: float, count: int, marks: NDArray[np.int8]
) -> int:
    """Mark about the `count` rows, not at their `ends`, whose g is nearest to `edge` and within `span` of it."""
    candidates, found = np.empty(len(beta) + 1, np.uint32), 0
    buckets, sizes = np.empty(len(beta), np.int32), np.zeros(_BUCKETS + 1, np.int32)
    for row in range(len(beta)):
        depth = (edge - gradient[row]) / span
        buckets[row] = np.int32(depth * _BUCKETS if (beta[row] != ends[row]) & (0 <= depth < 1) else _BUCKETS)
    for row in range(len(beta)):
        candidates[found] = row
        found += buckets[row] < _BUCKETS
    for row in candidates[:found]:
        sizes[np.uint32(buckets[row])] += 1
    last = taken = marked = 0
    while last < _BUCKETS - 1 and taken + sizes[last] < count:
        taken, last = taken + sizes[last], last + 1
    # The last bucket is sampled evenly: at the start all rows tie, and neighbours in a file tend to be alike.
    credit = sizes[last] - 1
    for row in candidates[:found]:
        if buckets[row] <= last:
            credit += count - taken if buckets[row] == last else 0
            if buckets[row] < last or credit >= sizes[last]:
                credit -= sizes[last] if buckets[row] == last else 0
                marked += marks[row] == 0
                marks[row] = 1
    return marked


@compiled
def working_set(
    gradient: Vector, beta: Vector, floors: Vector, ceilings: Vector, highest: float, lowest: float,
    fresh: int, size: int, ages: NDArray[np.int8],
) -> Index:  # fmt: skip
    """The `fresh` worst violators on each side, and the free rows that were chosen most lately, up to `size` in all.

    Without those, the rounds would undo each other's work. `ages` count the rounds since a row was a violator, from 1.
    """
    marks, sizes = np.zeros(len(beta), np.int8), np.zeros(128, np.int64)
    size -= _mark_worst(gradient, beta, ceilings, highest, highest - lowest, fresh, marks)
    size -= _mark_worst(gradient, beta, floors, lowest, lowest - highest, fresh, marks)
    for row in range(len(beta)):
        stays = (ages[row] > 0) & (floors[row] < beta[row]) & (beta[row] < ceilings[row])
        ages[row] = 1 if marks[row] else min(ages[row] + 1, 127) if stays else 0
    chosen = np.flatnonzero(ages)
    for age in ages[chosen]:
        sizes[age] += 1
    for age in range(2, len(sizes)):
        sizes[age] = min(sizes[age], max(size, 0))
        size -= sizes[age]
    for kept in chosen:
        sizes[ages[kept]] -= 1
        ages[kept] *= sizes[ages[kept]] >= 0
    return chosen[ages[chosen] > 0]


@compiled
def idle_rows(gradient: Vector, beta: Vector, floors: Vector, ceilings: Vector, low: float, high: float) -> Mask:
    """A mask of the rows at a limit that would stay there for any intercept from `low` to `high`."""
    idle = np.empty(len(beta), np.bool_)
    for row in range(len(beta)):
        held_down, held_up = beta[row] == floors[row], beta[row] == ceilings[row]
        idle[row] = (held_down & (gradient[row] < low)) | (held_up & (gradient[row] > high))
    return idle
