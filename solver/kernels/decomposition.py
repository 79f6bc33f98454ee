"""Working-set SMO with shrinking. Steps are taken in float32 where that will do; scores are then renewed in float64."""

from collections.abc import Iterator

import numpy as np

from solver.arrays import Index, Vector, compiled
from solver.kernels.cache import CachedLines, Lines
from solver.kernels.certificate import diagonal
from solver.kernels.face import face_step
from solver.kernels.products import KernelRows
from solver.kernels.smo import smo
from solver.pool import worst_violators
from solver.problem import Problem

_SLOW_ENTRY = 4.0  # nanoseconds, above which a kernel value is better kept than computed again
_PATIENCE = 0.25  # how much of a face step's cost is spent on working sets before the next one


@compiled
def _slack(scores: Vector, signs: Vector, alpha: Vector, limits: Vector, otherwise: float) -> tuple[float, float]:
    """The duality gap Σ C·max(0, r) − α·r at the intercept that the free rows want on average, and that intercept."""
    wanted, free = 0.0, 0
    for row in range(len(signs)):
        is_free = (alpha[row] > 0) & (alpha[row] < limits[row])
        wanted += signs[row] - scores[row] if is_free else 0.0
        free += is_free
    intercept, slack = wanted / free if free else otherwise, 0.0
    for row in range(len(signs)):
        residual = 1 - signs[row] * (scores[row] + intercept)
        slack += (limits[row] - alpha[row]) * residual if residual > 0 else -alpha[row] * residual
    return slack, intercept


class Decomposition:
    """`alpha` and `scores` are of all rows, and are current after `renew`. In between, only the active rows move.

    Choices rest on `work`, a count of nanoseconds: a costly move is made once cheap ones have cost as much.
    """

    def __init__(self, problem: Problem, rows: KernelRows, cost: float, cache_size: int) -> None:
        self._problem, self._rows, self._cost, self._cache_size = problem, rows, cost, cache_size
        self.alpha, self.scores, self.dual, self.work = np.zeros(rows.count), np.zeros(rows.count), 0.0, 0.0
        # Slow lines that stay in the cache may as well be exact, and then the proof needs no pass of its own.
        self._whole = cost > _SLOW_ENTRY and self._capacity(rows) > 0
        self._exact = CachedLines(rows, cost, self._capacity(rows)) if self._whole else Lines(rows, cost)
        fits_single = (
            len(rows.far) <= rows.count / 20
            and 1e-12 < diagonal(rows).max() < 1e6
            and 1e-20 < rows.squares.max() < 1e20
        )
        self._single = rows.in_single() if fits_single and not self._whole else None
        self._face_at, self._patience = 0.0, _PATIENCE
        self._activate(problem.rows.all, self.alpha, self.scores)

    def _capacity(self, rows: KernelRows) -> int:
        """The lines that the cache would hold, or 0 if too few to be of use."""
        lines = min(rows.count, self._cache_size * 3 // 4 // (rows.count * np.dtype(rows.real).itemsize))
        return lines if lines >= min(rows.count, max(1024, rows.count // 4)) else 0

    def _activate(self, active: Index, alpha: Vector, scores: Vector) -> None:
        """`alpha` and `scores` are of all rows."""
        self._active, self._moved, self._recent = active, alpha.copy(), active[:0]
        self._alpha, self._scores = alpha[active], scores[active]
        self._signs, self._limits = self._problem.signs[active], self._problem.limits[active]
        source = self._single or self._rows
        source = source if len(active) == source.count else source.take(active)
        self._lines = self._exact if self._whole else Lines(source, self._cost)

    def _current(self) -> Vector:
        self._moved[self._active] = self._alpha
        return self._moved

    def _free(self) -> Index:
        return np.flatnonzero((self._alpha > 0) & (self._alpha < self._limits))

    @property
    def counts(self) -> tuple[int, int]:
        """Of support rows, and of free ones."""
        return int(np.count_nonzero(self._current())), len(self._free())

    @property
    def renewal_seconds(self) -> float:
        """An estimate, for leaving time for the proof."""
        changed = np.count_nonzero(self._current() != self.alpha)
        return 0.0 if self._whole else 3e-9 * self._cost * changed * self._rows.count

    def estimate(self) -> tuple[Vector, Vector] | None:
        """α and its scores as the steps have them, if no row has been set aside."""
        return (self._alpha, self._scores) if len(self._active) == self._rows.count else None

    def move_to(self, alpha: Vector) -> None:
        """Take these multipliers, with their scores in float64, and make every row active."""
        changed = np.flatnonzero(alpha != self.alpha)
        self._exact.add(changed, ((alpha - self.alpha) * self._problem.signs)[changed], self.scores)
        self.alpha = alpha.copy()
        self.dual = float(alpha.sum() - (alpha * self._problem.signs) @ self.scores / 2)
        self._activate(self._problem.rows.all, self.alpha, self.scores)

    def renew(self) -> None:
        """Bring `alpha` and `scores` up to date. If float32 has drifted far from them, it is given up."""
        if self._whole:
            self.alpha, self.scores = self._alpha.copy(), self._scores.copy()
            return
        active, believed = self._active, self._scores
        self.move_to(self._current())
        if np.abs(self.scores[active] - believed).max() > 0.1:
            self.give_up_single()

    def give_up_single(self) -> bool:
        """Go on in float64, straight after `renew`. Returns whether that is a change."""
        had, self._single = self._single is not None, None
        self._activate(self._problem.rows.all, self.alpha, self.scores)
        return had

    def _economise(self, intercept: float, reach: float) -> None:
        """Set aside rows at a limit that are more than `reach` from leaving it; or, if few are, start a cache."""
        if self._whole:
            return
        residuals = 1 - self._signs * (self._scores + intercept)
        idle = np.where(residuals < 0, self._alpha == 0, self._alpha == self._limits) & (np.abs(residuals) > reach)
        rows, cached = self._lines.rows, isinstance(self._lines, CachedLines)
        if max((0.5 if cached else 0.2) * len(idle), 256) < np.count_nonzero(idle) < len(idle) - 2:
            scores = np.empty(self._rows.count)
            scores[self._active] = self._scores
            self._activate(self._active[~idle], self._current(), scores)
        elif not cached and (capacity := self._capacity(rows)) and self._lines.work > self._cost * rows.count**2:
            self._lines = CachedLines(rows, self._cost, capacity)

    def _move(self, chosen: Index, beta: Vector, wanted: Vector) -> None:
        """Set α·y of the chosen rows, whose gradient was `wanted`."""
        change = beta - self._alpha[chosen] * self._signs[chosen]
        moved = np.flatnonzero(change)
        self._alpha[chosen] = np.abs(beta)
        self._lines.add(chosen[moved], change[moved], self._scores)
        self.dual += float(change @ (wanted + (self._signs - self._scores)[chosen])) / 2

    def _part(self, chosen: Index) -> tuple[Vector, Vector, Vector, Vector]:
        """β = α·y, its floors and ceilings, and its gradient."""
        signs = self._signs[chosen]
        far = signs * self._limits[chosen]
        return self._alpha[chosen] * signs, np.minimum(far, 0), np.maximum(far, 0), signs - self._scores[chosen]

    def _recent_free(self) -> Index:
        recent = self._recent
        return recent[(self._alpha[recent] > 0) & (self._alpha[recent] < self._limits[recent])]

    def _step_on_set(self, fresh: Index, size: int, enough: float) -> None:
        # Rows that were left free last time are kept, or the rounds would undo each other's work.
        both = np.concatenate([fresh, self._recent_free()])
        self._recent = both[np.sort(np.unique(both, return_index=True)[1])][:size]
        chosen, before = np.sort(self._recent), self._lines.work
        gram, (beta, floors, ceilings, wanted) = self._lines.gram(chosen), self._part(chosen)
        gradient = (wanted - wanted.mean()).astype(gram.dtype)
        steps = smo(gram, gradient, beta, floors, ceilings, enough, 6 * len(chosen))
        self._move(chosen, beta, wanted)
        self.work += self._lines.work - before + (steps + 200) * (len(chosen) + 200.0) + 10 * len(self._active)

    def _step_on_face(self, pace: float) -> None:
        """`pace` is the gain for each nanosecond that working sets have been giving."""
        free = self._free()
        cost = 0.02 * len(free) ** 3 + (20 + 3 * self._cost) * len(free) ** 2 + 1e6
        if not 2 < len(free) < (self._cache_size / 128) ** 0.5 or self.work < self._face_at + self._patience * cost:
            return
        beta, floors, ceilings, wanted = self._part(free)
        gram, before, lows, highs = self._exact.gram(self._active[free]), self.dual, floors - beta, ceilings - beta
        change = face_step(gram, wanted - wanted.mean(), lows, highs)
        if change is not None and (rise := change @ wanted) > 0:
            change *= 1.0 if (bend := change @ gram @ change) < 2 * rise else rise / bend
            after = np.where(change <= lows, floors, np.where(change >= highs, ceilings, beta + change))
            self._move(free, np.clip(after, floors, ceilings), wanted)
        paid = self.dual - before > 0.3 * pace * cost
        self._patience = max(_PATIENCE, self._patience / 2) if paid else 2 * self._patience
        self._face_at = self.work = self.work + cost

    def rounds(self, target: float) -> Iterator[None]:
        """Yield after each round, until the active rows' estimated gap is within `target` or they stop gaining."""
        idle = 0
        while idle < 3:
            size = min(1024, 384 + 2 * len(self._recent_free()), len(self._active) // 6 + 96)
            fresh, (up, down) = worst_violators(self._scores, self._signs, self._alpha, self._limits, size // 4)
            slack, intercept = _slack(self._scores, self._signs, self._alpha, self._limits, (up - down) / 2)
            gap = (up + down) / 2 if self._problem.hard else slack / max(self.dual + slack, 1e-300)
            if gap <= target or up + down <= 0:
                return
            dual, work = self.dual, self.work
            self._step_on_set(fresh, size, 0.1 * (up + down))
            idle = 0 if self.dual > dual else idle + 1
            if up + down > 1:  # which rows are free is still changing too much
                self._face_at = self.work
            else:
                self._step_on_face((self.dual - dual) / (self.work - work))
            self._economise(intercept, 0.5 * (up + down))
            yield
