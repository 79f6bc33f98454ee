"""The linear soft margin: which method runs when."""

import math
from collections.abc import Iterator

from solver.arrays import Vector
from solver.budget import Budget
from solver.linear.active_set import WHOLE_POOL, active_set
from solver.linear.certificate import SoftCertificate, pursue
from solver.linear.descent import coordinate_descent, row_cost
from solver.linear.hessian import LARGEST_FACTOR
from solver.linear.iterate import Iterate
from solver.linear.newton import newton
from solver.problem import Problem
from solver.result import MarginFit

_EXACT_FINISH = 30_000  # values in the data; below this the exact answer costs next to nothing


def _newton_cost(problem: Problem) -> float:
    """Roughly the nanoseconds that Newton's method takes: passes, outer products and factorisations."""
    rows = problem.rows
    passes, order = rows.count * row_cost(rows), min(rows.count, rows.width)
    if order > LARGEST_FACTOR:
        return 3000 * passes
    outer = rows.entries * (0.05 * order if rows.dense else rows.entries / rows.count)
    return 12 * passes + outer + 40 * (0.015 * order**3 + 4 * order**2)


def _descent_while_promising(problem: Problem, tolerance: float, start: Vector | None) -> Iterator[Iterate]:
    """Coordinate descent can be far quicker than Newton or stall, so it gets as long as Newton would need."""
    allowed = _newton_cost(problem)
    if allowed < 30 * problem.rows.count * row_cost(problem.rows):
        return
    for iterate in coordinate_descent(problem, tolerance, start):
        yield iterate
        # Time is allowed in proportion to the digits gained.
        gained = math.log(min(iterate.gap, 1)) / math.log(min(tolerance, 0.5)) if iterate.gap > 0 else 1.0
        if iterate.work > allowed * (0.3 + 1.5 * min(gained, 1)):
            return


def solve_soft(problem: Problem, tolerance: float, budget: Budget, start: Vector | None) -> MarginFit:
    certificate = SoftCertificate(problem, tolerance)
    rows = problem.rows
    if rows.count > WHOLE_POOL:
        pursue(_descent_while_promising(problem, tolerance, start), certificate, budget)
        if not certificate.settled:
            start = pursue(newton(problem, tolerance), certificate, budget)
    if certificate.settled and rows.entries <= _EXACT_FINISH:
        pursue(active_set(problem, certificate.alpha), certificate, budget)
    for careful in (False, True):
        if not certificate.settled:
            start = pursue(active_set(problem, start, careful=careful), certificate, budget)
    return certificate.fit()
