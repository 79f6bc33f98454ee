"""Semismooth Newton on the augmented Lagrangian. For tall or badly scaled data: units barely slow it.

With residuals r_i = 1 − y_i(w·x_i + b) and each multiplier as a share of its limit, a round minimises

    φ(w, b) = ½‖w‖² + Σ C_i·h(u_i)/κ,    u_i = centre_i + κ·r_i,    h′(u) = share(u) = clip(u, 0, 1),

then moves the centres to the shares and raises κ. φ is piecewise quadratic, and only the free rows, 0 < u_i < 1,
bend it. Newton steps see only rows near the band; a line search on all rows then makes their result safe.
"""

from collections.abc import Generator, Iterator

import numpy as np

from solver.arrays import Index, Vector, compiled
from solver.linear.hessian import Hessian
from solver.linear.iterate import Iterate
from solver.problem import Problem
from solver.rows import Raw, add_row, row_dot

_IDLE_ROUNDS = 12
_SAMPLING = 6
_ROUGH_GAP = 0.03


@compiled
def _rates(raw: Raw, rows: Index, signs: Vector, direction: Vector) -> Vector:
    rates = np.empty(len(rows))
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        rates[place] = -signs[row] * (row_dot(raw, row, direction) + direction[-1])
    return rates


@compiled
def _update_shares(
    raw: Raw, rows: Index, pressures: Vector, signs: Vector, limits: Vector, shares: Vector, pull: Vector, free: Index
) -> int:
    """Set the shares of `rows` from their u, keep `pull` = Σ C·share·y·(x, 1), and list the free ones."""
    count, balance, along = 0, 0.0, pull[:-1]
    for place in range(len(rows)):
        row, share = np.uint64(rows[place]), min(max(pressures[place], 0.0), 1.0)
        if share != shares[row]:
            change = (share - shares[row]) * limits[row] * signs[row]
            add_row(raw, row, change, along)
            balance += change
            shares[row] = share
        free[count] = row
        count += (share > 0) & (share < 1)
    pull[-1] += balance
    return count


@compiled
def _line_search(pressures: Vector, rates: Vector, limits: Vector, kappa: float, slope: float, bend: float) -> float:
    """The root t of φ′ = slope + t·bend + Σ C·rate·(share(u + t·κ·rate) − share(u)), which never falls. Moves u."""
    low, high, step = 0.0, np.inf, 1.0
    for _ in range(60):
        value, curvature = slope + step * bend, bend
        for place in range(len(rates)):
            moved, weight = pressures[place] + step * kappa * rates[place], limits[place] * rates[place]
            value += weight * (min(max(moved, 0.0), 1.0) - min(max(pressures[place], 0.0), 1.0))
            curvature += kappa * weight * rates[place] if (moved > 0) & (moved < 1) else 0.0
        if abs(value) <= -0.02 * slope:
            break
        low, high = (step, high) if value < 0 else (low, step)
        guess = step - value / curvature if curvature > 0 else np.inf
        step = guess if low < guess < high else 4 * step if high == np.inf else (low + high) / 2 if low else high / 8
    for place in range(len(rates)):
        pressures[place] += step * kappa * rates[place]
    return step


@compiled
def _survey(
    pressures: Vector, centres: Vector, limits: Vector, kappa: float, shares: Vector, alpha: Vector
) -> tuple[float, float]:
    """Fill in α. Returns the hinge loss, and Σ C·max(0, r) − α·r, which is the duality gap where φ′ = 0."""
    loss = slack = 0.0
    for row in range(len(limits)):
        residual = (pressures[row] - centres[row]) / kappa
        alpha[row] = limits[row] * shares[row]
        loss += limits[row] * max(residual, 0.0)
        slack += limits[row] * max(residual, 0.0) - alpha[row] * residual
    return loss, slack


@compiled
def _recentre(pressures: Vector, centres: Vector, shares: Vector, growth: float) -> None:
    for row in range(len(pressures)):
        pressures[row] = shares[row] + growth * (pressures[row] - centres[row])
        centres[row] = shares[row]


@compiled
def _near(pressures: Vector, rates: Vector, factor: float, reach: float, out: Index) -> int:
    """List the rows that would become free if they moved by `reach` and by `factor` times their last move."""
    count = 0
    for row in range(len(pressures)):
        out[count] = row
        count += abs(pressures[row] - 0.5) <= 0.5 + reach + factor * abs(rates[row])
    return count


class _Newton:
    def __init__(self, problem: Problem, plane: Vector, kappa: float, centres: Vector | float) -> None:
        self.rows, self.signs, self.limits = problem.rows, problem.signs, problem.limits
        count = self.rows.count
        self.plane, self.kappa = plane, kappa
        self.centres, self.shares, self.alpha = np.full(count, centres), np.zeros(count), np.zeros(count)
        self.pressures = self.rates(kappa * plane)
        self.pressures += centres + kappa
        self.pull, self._free = np.zeros(len(plane)), np.empty(count + 1, dtype=np.int64)
        self.hessian = Hessian(self.rows, self.limits)
        self.survey()

    def rates(self, direction: Vector, rows: Index | None = None) -> Vector:
        """How the residuals change along a direction in (w, b)."""
        return _rates(self.rows.raw, self.rows.all if rows is None else rows, self.signs, direction)

    def gradient_on(self, rows: Index, pressures: Vector) -> tuple[Vector, Index]:
        """∇φ, and which of `rows` are free, when they have these u and the others keep their shares."""
        count = _update_shares(
            self.rows.raw, rows, pressures, self.signs, self.limits, self.shares, self.pull, self._free
        )
        gradient = -self.pull
        gradient[:-1] += self.plane[:-1]
        return gradient, self._free[:count]

    def survey(self) -> None:
        self.gradient, _ = self.gradient_on(self.rows.all, self.pressures)
        loss, self.slack = _survey(self.pressures, self.centres, self.limits, self.kappa, self.shares, self.alpha)
        self.primal = loss + float(self.plane[:-1] @ self.plane[:-1]) / 2

    def search(self, direction: Vector, slope: float, pressures: Vector, rates: Vector, limits: Vector) -> float:
        step = _line_search(pressures, rates, limits, self.kappa, slope, float(direction[:-1] @ direction[:-1]))
        self.plane = self.plane + step * direction
        return step

    def minimise_on(self, work: Index, allowed_gap: float | None) -> Iterator[Iterate]:
        """Newton steps on `work`: until ∇φ adds less than `allowed_gap` or, without that, until they gain little."""
        pressures, limits = self.pressures[work], self.limits[work]
        for _ in range(50):
            gradient, free = self.gradient_on(work, pressures)
            if allowed_gap is not None and _gap_from(gradient) <= allowed_gap:
                return
            direction = self.hessian.solve(free, self.kappa, -gradient)
            if direction is None or not (decrement := -float(gradient @ direction)) > 1e-28 * self.primal:
                return
            self.search(direction, -decrement, pressures, self.rates(direction, work), limits)
            yield Iterate(self.plane[:-1], self.alpha)
            if allowed_gap is None and decrement <= 0.04 * self.slack:
                return

    def rounds(self, tolerance: float, reach: float, *, rough: bool = False) -> Iterator[Iterate]:
        """`reach` is how far residuals are expected to move. A `rough` answer needs no feasible multipliers."""
        rates, near = np.zeros(self.rows.count), np.empty(self.rows.count + 1, dtype=np.int64)
        idle, best, closing = 0, np.inf, False
        while idle < _IDLE_ROUNDS and self.kappa < 1e12:
            work = near[: _near(self.pressures, rates, self.kappa, self.kappa * reach, near)]
            start, steps = self.plane, 0
            for iterate in self.minimise_on(work, 0.1 * tolerance * self.primal if closing else None):
                steps += 1
                yield iterate
            direction, self.plane, length = self.plane - start, start, 1.0
            if (slope := float(self.gradient @ direction)) < 0:
                rates = self.rates(direction)
                length = self.search(direction, slope, self.pressures, rates, self.limits)
            self.survey()
            slack = self.slack / self.primal
            gap = slack if rough else slack + _gap_from(self.gradient) / self.primal
            yield Iterate(self.plane[:-1], self.alpha, gap)
            idle, best = (0, slack) if slack < 0.9 * best else (idle + 1, best)
            moved, closing = float(np.sqrt(rates @ rates / len(rates))), slack <= 0.8 * tolerance and not rough
            if length < 0.9:  # rows outside the working set got in the way
                reach = 2 * reach + length * moved
                rates *= length
                continue
            reach = 0.7 * moved
            if not closing or gap <= tolerance:
                # The harder a round was, the more gently the next one differs from it.
                growth = 2.0 if steps > 5 else 3.0 if steps > 2 else 4.0
                _recentre(self.pressures, self.centres, self.shares, growth)
                self.kappa *= growth
                self.gradient, _ = self.gradient_on(self.rows.all, self.pressures)
                closing = slack <= 2 * tolerance and not rough


def _gap_from(gradient: Vector) -> float:
    """What w ≠ Σαyx adds to the duality gap, and about what Σαy ≠ 0 does."""
    return float(gradient[:-1] @ gradient[:-1] / 2 + abs(gradient[-1]))


def _started(problem: Problem, waiting: Iterate) -> Generator[Iterate, None, tuple[_Newton, float]]:
    """Very tall data starts from the plane of a sample, with a narrow band of free rows. Also returns the reach."""
    rows = problem.rows
    if rows.count < _SAMPLING * max(400, 80 * rows.width):
        return _Newton(problem, np.zeros(rows.width + 1), 0.3, 0.0), np.inf
    rough, reach = yield from _started(problem.sample(rows.count // _SAMPLING), waiting)
    for iterate in rough.rounds(_ROUGH_GAP, reach, rough=True):
        if iterate.gap <= _ROUGH_GAP:
            break
        yield waiting
    return _Newton(problem, rough.plane, min(rough.kappa, 8.0), 0.5), 0.3


def _taken_over(problem: Problem, earlier: Iterate) -> tuple[_Newton, float]:
    """κ is such that a typical violation moves a share across its range."""
    kappa, plane = min(1 / earlier.violation, 30.0), np.append(earlier.normal, earlier.intercept)
    return _Newton(problem, plane, kappa, earlier.alpha / problem.limits), 3 * earlier.violation


def newton(problem: Problem, tolerance: float, earlier: Iterate | None = None) -> Iterator[Iterate]:
    """Yield after every step, until rounding stops progress. `earlier` is how far coordinate descent came."""
    if earlier is not None and 0 < earlier.violation < 1 and earlier.gap < 0.7:
        method, reach = _taken_over(problem, earlier)
    else:
        waiting = Iterate(np.zeros(problem.rows.width), np.zeros(problem.rows.count))
        method, reach = yield from _started(problem, waiting)
    yield from method.rounds(tolerance, reach)
