"""The two-class problems of Vapnik and Chervonenkis."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from solver.arrays import PointsLike, Vector
from solver.budget import Budget
from solver.duality import balanced
from solver.errors import require, require_positive
from solver.kernels.functions import Kernel, Polynomial, default_gamma
from solver.kernels.solve import CACHE_SIZE, solve_kernel
from solver.linear.hard import solve_hard
from solver.linear.projected_gradient import solve_by_projected_gradient
from solver.linear.soft import solve_soft
from solver.problem import Problem, pose
from solver.result import MarginFit


def _posed(
    points: PointsLike, signs: ArrayLike, weights: ArrayLike | None, c: float, kernel: Kernel | None
) -> tuple[Problem, Kernel | None]:
    problem = pose(points, signs, weights, c, centre=not isinstance(kernel, Polynomial))
    if kernel is not None and kernel.gamma is None:
        kernel = replace(kernel, gamma=default_gamma(points, weights))
    return problem, kernel


def _carried_over(start: MarginFit, problem: Problem) -> Vector | None:
    """The earlier multipliers, at the scale that is best for the dual within the new limits."""
    rows = start.rows if problem.kept_rows is None else np.searchsorted(problem.kept_rows, start.rows)
    if len(rows) == 0:
        return None
    best = np.inf if start.width is None else start.multipliers.sum() * start.width**2 / 4
    alpha = np.zeros(problem.rows.count)
    alpha[rows] = start.multipliers * min(best, (problem.limits[rows] / start.multipliers).min())
    alpha = np.where(alpha > problem.limits * (1 - 1e-12), problem.limits, alpha)
    return balanced(alpha, problem.signs, problem.limits)


def soft_margin(
    points: PointsLike,
    signs: ArrayLike,
    c: float = 1.0,
    weights: ArrayLike | None = None,
    kernel: Kernel | None = None,
    tolerance: float = 1e-4,
    *,
    start: MarginFit | None = None,
    budget: Budget | None = None,
    cache_size: int = CACHE_SIZE,
) -> MarginFit:
    """Minimise ½‖w‖² + c·Σ weight_i·max(0, 1 − sign_i·(w·x_i + b)). The intercept b is not penalised.

    `points` is (n, d), dense or sparse; `signs` and `weights` are (n,). A row of weight 0 is absent, but keeps
    its number. The outcome is OPTIMAL if (primal − dual)/primal, recomputed from `points`, is within
    `tolerance`. If the budget or float64 runs out first it is STOPPED, and the bounds still hold.
    A kernel replaces the inner product, and keeps at most `cache_size` bytes of its values.
    `start` is the answer for the same rows at another c, and only saves time.

    Raises:
        InvalidProblem: the shapes disagree, a value is not finite, or one sign does not occur.
    """
    require_positive(c=c, tolerance=tolerance)
    problem, kernel = _posed(points, signs, weights, c, kernel)
    alpha = None if start is None else _carried_over(start, problem)
    if kernel is None:
        return solve_soft(problem, tolerance, budget or Budget(), alpha)
    return solve_kernel(problem, kernel, tolerance, budget or Budget(), cache_size, alpha)


def hard_margin(
    points: PointsLike,
    signs: ArrayLike,
    kernel: Kernel | None = None,
    tolerance: float = 1e-4,
    *,
    weights: ArrayLike | None = None,
    algorithm: Literal["auto", "projected_gradient"] = "auto",
    budget: Budget | None = None,
    cache_size: int = CACHE_SIZE,
) -> MarginFit:
    """Minimise ½‖w‖² subject to sign_i·(w·x_i + b) ≥ 1: the widest empty band between the classes.

    The outcome is OPTIMAL if the two `width_bounds` agree within `tolerance`, and NOT_SEPARABLE, with a witness,
    if the classes' hulls meet. Otherwise it is STOPPED, with a plane only if one that separates was found.
    Weights matter only where they are 0. The rest is as for `soft_margin`.
    """
    require_positive(tolerance=tolerance)
    require(
        algorithm == "auto" or (algorithm == "projected_gradient" and kernel is None),
        'algorithm must be "auto" or, without a kernel, "projected_gradient".',
    )
    problem, kernel = _posed(points, signs, weights, math.inf, kernel)
    if kernel is not None:
        return solve_kernel(problem, kernel, tolerance, budget or Budget(), cache_size, None)
    return (solve_hard if algorithm == "auto" else solve_by_projected_gradient)(problem, tolerance, budget or Budget())
