"""Certificates with a kernel. The plane is w = Σ α_i y_i φ(x_i), so one α gives both bounds."""

import math

import numpy as np

from solver.arrays import EPSILON, Vector
from solver.duality import balanced, best_intercept, class_edges, hard_bounds, hinge_loss, soft_bounds, within
from solver.kernels.functions import Rbf
from solver.kernels.products import KernelRows
from solver.kernels.tiles import FAR
from solver.problem import Problem
from solver.result import MarginFit, Outcome, width_of

# A polynomial kernel's values hold only half the digits of a distance. So two means count as one point when they
# are closer than this share of the witness rows' own spread in the kernel's space.
POLYNOMIAL_RESOLUTION = 1e-6


def diagonal(rows: KernelRows) -> Vector:
    """For each row, the size of its kernel values as computed: the RBF kernel's are less 1."""
    kernel = rows.kernel
    assert kernel.gamma is not None
    if isinstance(kernel, Rbf):
        return np.full(rows.count, min(1.0, 4 * kernel.gamma * rows.squares.max()))
    with np.errstate(over="ignore"):
        return (kernel.gamma * rows.squares + kernel.offset) ** kernel.degree


class KernelCertificate:
    """The best α offered so far, each with the scores Σ α_j y_j K(x_j, x_i) that it gives in float64."""

    def __init__(self, problem: Problem, rows: KernelRows, tolerance: float) -> None:
        self._problem, self._rows, self.tolerance = problem, rows, tolerance
        self._lengths = np.sqrt(diagonal(rows))
        # How many times a kernel value magnifies the relative error of its inner product.
        leverage = rows.side.degree or max(1.0, float(np.minimum(rows.side.levels, FAR).mean()))
        self._growth_of_rounding = leverage * math.sqrt(rows.rows.entries / rows.count) / 2
        self.best = MarginFit(outcome=Outcome.STOPPED, rows=problem.rows.all[:0], multipliers=np.empty(0))

    @property
    def settled(self) -> bool:
        return self.best.outcome is Outcome.NOT_SEPARABLE or within(self.best, 0.98 * self.tolerance)

    def noise(self, alpha: Vector) -> float:
        """About what one rounding of each kernel value does to the score of a support row."""
        return EPSILON * float(np.linalg.norm(alpha * self._lengths) * self._lengths.max(initial=0, where=alpha > 0))

    def _doubt(self, alpha: Vector) -> float:
        """What the proof allows for: rounding also builds up along each inner product, and along the sum over rows."""
        return self.noise(alpha) * (1 + self._growth_of_rounding + math.sqrt(np.count_nonzero(alpha > 0)) / 2)

    def judge(self, alpha: Vector, scores: Vector) -> MarginFit:
        problem, noise = self._problem, self._doubt(alpha)
        signs, limits, total = problem.signs, problem.limits, float(alpha.sum())
        square = max(float((alpha * signs) @ scores), 0.0)
        lowest, highest = class_edges(scores, signs)
        room = (lowest - highest) / 2 - noise
        growth, intercept = 1.0, None
        if problem.hard:
            high = 2 * math.sqrt(square + noise * total) / total if total else math.inf
            if room > 0 and square > 0:
                growth, intercept = 2 / (lowest - highest), -(lowest + highest) / (lowest - highest)
            bounds = hard_bounds(0.0 if intercept is None else 2 * room / math.sqrt(square), high)
        else:
            intercept = best_intercept(scores, signs, limits)
            edge = np.abs(1 - signs * (scores + intercept)) <= noise
            primal = square / 2 + hinge_loss(scores, intercept, signs, limits) + noise * float(limits[edge].sum())
            # With a large c, a slightly larger plane that leaves no loss at all may be better.
            if (
                room > 0.5
                and square / 2 / (room - 3 * noise) ** 2 < primal
                and (alpha <= limits * (room - 3 * noise)).all()
            ):
                growth = 1 / (room - 3 * noise)
                intercept, primal = -growth * (lowest + highest) / 2, growth**2 * square / 2
            bounds = soft_bounds(primal + noise * total, growth * total - growth**2 * square / 2 - noise * total)
        rows = np.flatnonzero(alpha > 0)
        return MarginFit(
            outcome=Outcome.OPTIMAL if within(bounds, self.tolerance) else Outcome.STOPPED,
            rows=rows,
            multipliers=np.minimum(growth * alpha[rows], limits[rows]),
            intercept=intercept,
            width=None if intercept is None else width_of(growth**2 * square),
            scores=None if intercept is None else growth * scores + intercept,
            **vars(bounds),
        )

    def offer(self, alpha: Vector, scores: Vector) -> None:
        if not (alpha.max() < 1e150 and np.isfinite(scores).all()):
            alpha, scores = np.zeros(len(alpha)), np.zeros(len(alpha))
        signs, limits = self._problem.signs, self._problem.limits
        feasible = balanced(alpha, signs, limits)
        if np.abs(feasible - alpha).sum() > 1e-13 * alpha.sum():  # more than rounding, so the scores must follow
            scores = scores + self._rows.scores((feasible - alpha) * signs)
        fit = self.judge(feasible, scores)
        ranks = [
            (2.0 if known.relative_gap is None else known.relative_gap, -(known.dual or 0))
            for known in (fit, self.best)
        ]
        if ranks[0] <= ranks[1] and self.best.outcome is not Outcome.NOT_SEPARABLE:
            self.best = fit

    def offer_witness(self, alpha: Vector) -> None:
        """An RBF kernel separates any distinct points, so only a pair of equal ones is a witness."""
        rows = np.flatnonzero(alpha)
        shares, signs = alpha[rows] * (2 / alpha.sum()), self._problem.signs[rows]
        sound = len(rows) == 2 and np.array_equal(*self._problem.rows.block(rows))
        if not sound and not isinstance(self._rows.kernel, Rbf):
            gram = self._rows.gram(rows)
            spread = (shares @ gram.diagonal() - shares @ gram @ shares / 2) / 2
            rounding = EPSILON * float(np.sum((shares * self._lengths[rows]) ** 2))
            distance = (shares * signs) @ gram @ (shares * signs)
            sound = (
                distance + rounding <= POLYNOMIAL_RESOLUTION**2 * spread
                or np.ptp(gram) == 0 == self._rows.kernel.offset
            )
        if sound and self.best.intercept is None:
            self.best = MarginFit(outcome=Outcome.NOT_SEPARABLE, rows=rows, multipliers=shares)

    def fit(self) -> MarginFit:
        return self._problem.restore(self.best)
