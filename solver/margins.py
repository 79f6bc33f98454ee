"""The two-class problems of Vapnik and Chervonenkis."""

import math

from numpy.typing import ArrayLike

from solver.arrays import PointsLike
from solver.budget import Budget
from solver.errors import require_positive
from solver.linear.hard import solve_hard
from solver.linear.soft import solve_soft
from solver.problem import pose
from solver.result import MarginFit


def soft_margin(
    points: PointsLike,
    signs: ArrayLike,
    c: float = 1.0,
    weights: ArrayLike | None = None,
    *,
    tolerance: float = 1e-4,
    budget: Budget | None = None,
) -> MarginFit:
    """Minimise ½‖w‖² + c·Σ weight_i·max(0, 1 − sign_i·(w·x_i + b)). The intercept b is not penalised.

    `points` is (n, d), dense or sparse; `signs` and `weights` are (n,). A row of weight 0 is absent, but keeps
    its number. The outcome is OPTIMAL if (primal − dual)/primal, recomputed from `points`, is within
    `tolerance`. If the budget or float64 runs out first it is STOPPED, and the bounds still hold.

    Raises:
        InvalidProblem: the shapes disagree, a value is not finite, or one sign does not occur.
    """
    require_positive(c=c, tolerance=tolerance)
    return solve_soft(pose(points, signs, weights, c), tolerance, budget or Budget())


def hard_margin(
    points: PointsLike,
    signs: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    tolerance: float = 1e-4,
    budget: Budget | None = None,
) -> MarginFit:
    """Minimise ½‖w‖² subject to sign_i·(w·x_i + b) ≥ 1: the widest empty band between the classes.

    The outcome is OPTIMAL if the two `width_bounds` agree within `tolerance`, and NOT_SEPARABLE, with a witness,
    if the classes' hulls meet. Otherwise it is STOPPED, with a plane only if one that separates was found.
    Weights matter only where they are 0. Shapes and errors are those of `soft_margin`.
    """
    require_positive(tolerance=tolerance)
    return solve_hard(pose(points, signs, weights, math.inf), tolerance, budget or Budget())
