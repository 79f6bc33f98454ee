"""Dual coordinate descent with shrinking, and conjugate gradients on the free rows. For wide and sparse data.

The balance s = Σα_i y_i = 0 enters as an augmented Lagrangian, and the rows are centred on their mean μ
without being touched:

    maximise  Σα_i − ½‖Σα_i y_i (x_i − μ)‖² − b·s − ½ρs²  over the box,   then  b ← b + ρs.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from solver.arrays import Index, Vector, compiled
from solver.duality import best_intercept
from solver.linear.iterate import Iterate
from solver.problem import Problem
from solver.rows import Raw, Rows, add_row, row_dot

_IMBALANCE, _ALONG_MEAN, _INTERCEPT = range(3)


@compiled
def _sweep(
    raw: Raw, order: Index, seed: int, signs: Vector, limits: Vector, along_mean: Vector, curvatures: Vector,
    mean_square: float, penalty: float, reach: float, alpha: Vector, total: Vector, state: Vector,
) -> tuple[int, float, float, float, int]:  # fmt: skip
    """One pass over `order`, shuffled. `total` is Σαyx, and `state` holds s, μ·total and b.

    Rows at a limit and more than `reach` from leaving it are dropped. Returns how many rows remain, the
    duality gap and the mean square violation as met along the way, the objective's gain, and how many moved.
    """
    random = np.uint64(seed)
    for place in range(len(order) - 1, 0, -1):
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((random >> np.uint64(32)) * np.uint64(place + 1)) >> np.uint64(32)
        order[place], order[other] = order[other], order[place]
    imbalance, total_along_mean, intercept = state[_IMBALANCE], state[_ALONG_MEAN], state[_INTERCEPT]
    kept, moved, gap, violation, gain = 0, 0, 0.0, 0.0, 0.0
    for row in order:
        score = row_dot(raw, row, total) - total_along_mean + intercept
        residual = 1 - signs[row] * (score + imbalance * (mean_square + penalty - along_mean[row]))
        old = alpha[row]
        if (old == 0 and residual < -reach) or (old == limits[row] and residual > reach):
            continue
        order[kept] = row
        kept += 1
        new = min(max(old + residual / curvatures[row], 0.0), limits[row])
        if new != old:
            gap += (limits[row] - old if residual > 0 else old) * abs(residual)
            violation += residual * residual
            gain += (new - old) * (residual - (new - old) * curvatures[row] / 2)
            moved += 1
            alpha[row] = new
            change = (new - old) * signs[row]
            add_row(raw, row, change, total)
            imbalance += change
            total_along_mean += change * along_mean[row]
    state[_IMBALANCE], state[_ALONG_MEAN] = imbalance, total_along_mean
    state[_INTERCEPT] = intercept + penalty * imbalance
    return kept, gap, violation / max(moved, 1), gain, moved


@compiled
def _face_direction(
    raw: Raw, free: Index, width: int, wanted: Vector, weights: Vector, steps: int
) -> tuple[Vector, int]:
    """Conjugate gradients for X·Xᵀ·δ + b = `wanted` with Σδ = 0 on the free rows, preconditioned by `weights`."""
    delta, direction, image = np.zeros(len(free)), np.zeros(len(free)), np.zeros(len(free))
    previous = first = 0.0
    for step in range(steps):
        level = mass = size = 0.0
        for place in range(len(free)):
            level += weights[place] * wanted[place]
            mass += weights[place]
        for place in range(len(free)):
            wanted[place] -= level / mass
            size += weights[place] * wanted[place] ** 2
        first = size if step == 0 else first
        if size <= 1e-3 * first:
            return delta, step
        normal = np.zeros(width)
        for place in range(len(free)):
            direction[place] = weights[place] * wanted[place] + (size / previous if step else 0.0) * direction[place]
            add_row(raw, free[place], direction[place], normal)
        curvature = length = 0.0
        for place in range(len(free)):
            image[place] = row_dot(raw, free[place], normal)
            curvature += direction[place] * image[place]
            length += direction[place] ** 2 / weights[place]
        if curvature <= 1e-12 * length:
            return delta, step
        for place in range(len(free)):
            delta[place] += size / curvature * direction[place]
            wanted[place] -= size / curvature * image[place]
        previous = size
    return delta, steps


def row_cost(rows: Rows) -> float:
    """Roughly the nanoseconds that one row takes in an inner product."""
    return 10 + rows.entries / rows.count * (0.4 if rows.dense else 1.2)


class _Descent:
    def __init__(self, problem: Problem, start: Vector | None) -> None:
        self.rows, self.signs, self.limits = problem.rows, problem.signs, problem.limits
        self.mean, spread = self.rows.moments
        self.mean_square = float(self.mean @ self.mean)
        self.along_mean = self.rows.times(self.mean)
        self.penalty = 0.1 * float(spread @ spread) or 1.0
        self.curvatures = np.maximum(self.rows.squares - 2 * self.along_mean + self.mean_square, 0) + self.penalty
        self.alpha, self.total, self.state = np.zeros(self.rows.count), np.zeros(self.rows.width), np.zeros(3)
        self.visits = 0
        if start is not None:
            self.alpha, self.total = start.copy(), self.rows.combine(start * self.signs)
            self.state[_ALONG_MEAN] = self.total @ self.mean
            scores = self.rows.times(self.total) - self.state[_ALONG_MEAN]
            self.state[_INTERCEPT] = best_intercept(scores, self.signs, self.limits)

    def sweep(self, order: Index, reach: float) -> tuple[Index, float, float, float]:
        kept, gap, violation, gain, moved = _sweep(
            self.rows.raw, order, self.visits, self.signs, self.limits, self.along_mean, self.curvatures,
            self.mean_square, self.penalty, reach, self.alpha, self.total, self.state,
        )  # fmt: skip
        self.visits += len(order) + moved
        return order[:kept], gap, violation**0.5, gain

    def normal(self) -> Vector:
        return np.asarray(self.total - self.state[_IMBALANCE] * self.mean)

    def step_on_face(self, order: Index, steps: int) -> float:
        """Move the free multipliers together, and clip. Returns the gain.

        Single coordinates crawl where rows are nearly dependent.
        """
        free = np.sort(order[(self.alpha[order] > 0) & (self.alpha[order] < self.limits[order])])
        if len(free) < 2:
            return 0.0
        signs, before, normal = self.signs[free], self.alpha[free], self.normal()
        level = self.state[_INTERCEPT] + self.penalty * self.state[_IMBALANCE] - self.mean @ normal
        wanted = signs - self.rows.times(normal, free) - level
        delta, used = _face_direction(
            self.rows.raw, free, self.rows.width, wanted.copy(), 1 / self.curvatures[free], steps
        )
        self.visits += (2 * used + 2) * len(free)
        for length in 0.5 ** np.arange(10):
            after = np.clip(before + length * signs * delta, 0, self.limits[free])
            change = (after - before) * signs
            added, imbalance = self.rows.combine(change, free), change.sum()
            turn = added - imbalance * self.mean
            if (gain := float(change @ wanted - (turn @ turn + self.penalty * imbalance**2) / 2)) > 0:
                self.alpha[free] = after
                self.total += added
                self.state[:_INTERCEPT] += imbalance, added @ self.mean
                return gain
        return 0.0


def coordinate_descent(problem: Problem, tolerance: float, start: Vector | None = None) -> Iterator[Iterate]:
    """Yield after every pass, for ever; the caller decides when another method would be quicker."""
    descent = _Descent(problem, start)
    rows, alpha, hard = problem.rows, descent.alpha, problem.hard
    order, reach, cost = rows.all.copy(), np.inf, row_cost(rows)
    whole_at, target, violations = 0, tolerance, []
    face_at, face_steps = 10, 10
    for passes in itertools.count(1):
        whole, before = len(order) == rows.count, descent.visits
        order, gap, violation, gain = descent.sweep(order, reach)
        violations.append(violation)
        reach = 1.5 * violation
        whole_at = descent.visits if whole else whole_at
        # Steps on the face are tried once passes are slow, and kept up while they gain more for their cost.
        if passes >= face_at and violation > 0.4 * violations[-5]:
            pace, before = gain / (descent.visits - before + 1), descent.visits
            better = descent.step_on_face(order, face_steps) > 0.5 * pace * (descent.visits - before)
            face_at = passes + (5 if better else max(5, passes // 2))
            face_steps = min(120, face_steps * 3 // 2) if better else max(10, face_steps // 2)
        normal = descent.normal()
        # A hard margin's band is narrowed by its worst row, which is a few times the typical one.
        estimate = 3 * violation if hard else gap / max(alpha.sum() - normal @ normal / 2 + gap, 1e-300)
        settled = estimate <= target
        yield Iterate(normal, alpha, estimate if settled else max(estimate, 2 * tolerance), cost * descent.visits)
        if settled or descent.visits - whole_at > max(8 * rows.count, whole_at):
            order = rows.all.copy()
        if settled:
            target *= 0.7
