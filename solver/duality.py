"""The parts of a certificate that do not depend on the kernel, or on the method that found the point.

    primal  P(w, b) = ½‖w‖² + Σ C_i·max(0, 1 − y_i(w·x_i + b))
    dual    W(α)    = Σ α_i − ½‖Σ α_i y_i x_i‖²,   0 ≤ α_i ≤ C_i,   Σ α_i y_i = 0

W(α) ≤ optimum ≤ P(w, b) for every plane and every feasible α. A hard margin has C_i = ∞.
"""

import math

import numpy as np

from solver.arrays import Vector, compiled
from solver.result import Bounds


@compiled
def balanced(multipliers: Vector, signs: Vector, limits: Vector) -> Vector:
    """Make α feasible: clip it to the box, then make both sides sum alike.

    Near the optimum, moving free rows costs next to nothing. If they have no room for that, the heavier side shrinks.
    """
    alpha = np.empty(len(signs))
    positive = negative = room = 0.0
    for row in range(len(signs)):
        alpha[row] = min(multipliers[row], limits[row]) if multipliers[row] > 0 else 0.0
        positive += alpha[row] if signs[row] > 0 else 0.0
        negative += alpha[row] if signs[row] < 0 else 0.0
        room += min(alpha[row], limits[row] - alpha[row])
    # Mending mere rounding would only blur exact digits.
    if abs(positive - negative) > 4e-16 * positive:
        if abs(positive - negative) < room / 2:
            for row in range(len(signs)):
                alpha[row] -= signs[row] * ((positive - negative) / room) * min(alpha[row], limits[row] - alpha[row])
        else:
            heavier, factor = (1.0, negative / positive) if positive > negative else (-1.0, positive / negative)
            for row in range(len(signs)):
                alpha[row] *= factor if signs[row] == heavier else 1.0
    return alpha


def excess_margin(limits: Vector, tolerance: float) -> float:
    """By how much a method should overshoot the margins of 1.

    A free row that is left short of its margin by r adds C·r to the gap, and one left beyond it only α·r. So with a
    large C it pays to aim beyond. That adds at most excess·Σα ≤ 2·excess·primal.
    """
    return 0.0 if np.isinf(limits[0]) else min(tolerance, 0.01) / 4


def best_intercept(scores: Vector, signs: Vector, limits: Vector) -> float:
    """The b that minimises the hinge loss of `scores` + b; the midpoint where a whole interval does.

    The loss has a kink at each y_i − score_i, and its slope is the sum of C_i over the kinks below b
    less the sum of C_i over the positive rows. So b is a weighted order statistic of the kinks.
    """
    kinks = signs - scores
    if limits.min() == limits.max():
        positives = round((len(signs) + signs.sum()) / 2)
        kinks.partition(positives)
        return float(kinks[:positives].max() + kinks[positives]) / 2
    order = np.argsort(kinks)
    passed, needed = np.cumsum(limits[order]), limits[signs > 0].sum()
    ends = np.searchsorted(passed, [needed * (1 - 1e-13), needed * (1 + 1e-13)])
    return float(kinks[order[np.minimum(ends, len(order) - 1)]].mean())


@compiled
def hinge_loss(scores: Vector, intercept: float, signs: Vector, limits: Vector) -> float:
    total = 0.0
    for row in range(len(signs)):
        total += limits[row] * max(0.0, 1 - signs[row] * (scores[row] + intercept))
    return total


@compiled
def class_edges(scores: Vector, signs: Vector) -> tuple[float, float]:
    """The lowest score of a positive row, and the highest of a negative one."""
    lowest, highest = np.inf, -np.inf
    for row in range(len(signs)):
        lowest = min(lowest, scores[row] if signs[row] > 0 else np.inf)
        highest = max(highest, scores[row] if signs[row] < 0 else -np.inf)
    return lowest, highest


def within(bounds: Bounds, tolerance: float) -> bool:
    return bounds.relative_gap is not None and bounds.relative_gap <= tolerance


def soft_bounds(primal: float, dual: float) -> Bounds:
    dual = min(dual, primal)  # they cross only by rounding
    return Bounds(primal=primal, dual=dual, relative_gap=(primal - dual) / primal if primal > 0 else 0.0)


def hard_bounds(low: float, high: float) -> Bounds:
    """Bounds from an empty band of width `low` (0 for none) and two points of the hulls `high` apart (or ∞).

    A band of width ω is the plane with ½‖w‖² = 2/ω², and α at its best scale has W = 2/high².
    """
    high = max(high, low)  # they cross only by rounding
    return Bounds(
        primal=2 / low / low if low > 1e-150 else None,
        dual=2 / high / high if high > 1e-150 else None,
        width_bounds=(low, high if high < math.inf else None),
        relative_gap=(high - low) / high if 0 < high < math.inf else None,
    )
