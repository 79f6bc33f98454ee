"""Working-set SMO with shrinking. Steps are taken in float32 where that will do; scores are then renewed in float64."""

from collections.abc import Iterator

import numpy as np

from solver.arrays import Index, Vector
from solver.duality import excess_margin
from solver.kernels.cache import CachedLines, Lines
from solver.kernels.certificate import diagonal
from solver.kernels.face import face_step
from solver.kernels.products import KernelRows
from solver.kernels.selection import idle_rows, survey, working_set
from solver.kernels.smo import smo
from solver.kernels.tiles import FAR
from solver.problem import Problem

_SLOW_ENTRY = 5.0  # nanoseconds, above which a kernel value is better kept than computed again
_PATIENCE = 0.25  # how much of a face step's cost is spent on working sets before the next one
_LEAST_FACE = 4e6  # nanoseconds; small problems are done by working sets before a face step pays


class Decomposition:
    """`alpha` and `scores` are of all rows, and are current after `renew`. In between, only the active rows move.

    Choices rest on `work`, a count of nanoseconds: a costly move is made once cheap ones have cost as much.
    """

    def __init__(self, problem: Problem, rows: KernelRows, tolerance: float, cache_size: int) -> None:
        self._problem, self._rows, self._cache_size = problem, rows, cache_size
        self._excess = excess_margin(problem.limits, tolerance)
        self._aims = problem.signs * (1 + self._excess)
        self.alpha, self.scores, self.dual, self.work = np.zeros(rows.count), np.zeros(rows.count), 0.0, 0.0
        # Slow lines that stay in the cache may as well be exact, and then the proof needs no pass of its own.
        capacity = self._capacity(rows, rows.count) if rows.cost > _SLOW_ENTRY else 0
        self._whole = CachedLines(rows, problem.rows.all, capacity) if capacity else None
        fits_single = (
            np.count_nonzero(rows.side.levels > FAR) <= rows.count / 20
            and 1e-12 < diagonal(rows).max() < 1e6
            and 1e-20 < rows.squares.max() < 1e20
        )
        self._single = rows.in_single() if fits_single and not self._whole else None
        self._face_at, self._patience = 0.0, _PATIENCE
        self._activate_all()

    def _capacity(self, rows: KernelRows, count: int) -> int:
        """The lines among `count` rows that the cache would hold, or 0 if too few to be of use."""
        lines = min(count, self._cache_size * 3 // 4 // (count * np.dtype(rows.real).itemsize))
        return lines if lines >= min(count, max(1024, count // 4)) else 0

    def _activate_all(self) -> None:
        signs, far = self._problem.signs, self._problem.signs * self._problem.limits
        self._moved, self._ages = self.alpha.copy(), np.zeros(len(signs), np.int8)
        self._moves = self._support_aside = 0
        self._state = self._aims - self.scores, self.alpha * signs, np.minimum(far, 0), np.maximum(far, 0)
        self._lines = self._whole or Lines(self._single or self._rows, self._problem.rows.all)

    def _keep(self, places: Index) -> None:
        self._current()
        gradient, beta, floors, ceilings = self._state
        self._support_aside += int(np.count_nonzero(beta) - np.count_nonzero(beta[places]))
        self._state, self._ages = (gradient[places], beta[places], floors[places], ceilings[places]), self._ages[places]
        self._lines = Lines(self._lines.rows, self._lines.active[places])

    def _current(self) -> Vector:
        self._moved[self._lines.active] = np.abs(self._state[1])
        return self._moved

    def _free(self) -> Index:
        _, beta, floors, ceilings = self._state
        return np.flatnonzero((beta > floors) & (beta < ceilings))

    @property
    def proven_dual(self) -> float:
        """`dual` is of the problem with the excess."""
        return self.dual - self._excess * float(self._current().sum())

    @property
    def counts(self) -> tuple[int, int]:
        """Of support rows, and of free ones."""
        return int(np.count_nonzero(self._current())), len(self._free())

    @property
    def renewal_seconds(self) -> float:
        """A generous estimate, for leaving time for the proof."""
        changed = min(self._moves, self._support_aside + np.count_nonzero(self._state[1]))
        return 0.0 if self._whole else 2e-9 * self._rows.cost * changed * self._rows.count

    def estimate(self) -> tuple[Vector, Vector] | None:
        """α and its scores as the steps have them, if no row has been set aside."""
        gradient, beta, _, _ = self._state
        return (np.abs(beta), self._aims - gradient) if len(beta) == self._rows.count else None

    def move_to(self, alpha: Vector) -> None:
        """Take these multipliers, with their scores in float64, and make every row active."""
        change = (alpha - self.alpha) * self._problem.signs
        if self._whole:
            self._whole.add(np.flatnonzero(change), change[change != 0], self.scores)
        else:
            self.scores += self._rows.scores(change)
        self.alpha = alpha.copy()
        self.dual = float((alpha * self._problem.signs) @ (self._aims - self.scores / 2))
        self._activate_all()

    def renew(self) -> None:
        """Bring `alpha` and `scores` up to date. If float32 has drifted far from them, it is given up."""
        active, believed = self._lines.active, self._aims[self._lines.active] - self._state[0]
        if self._whole:
            self.alpha, self.scores = np.abs(self._state[1]), believed
        self.move_to(self._current())
        if np.abs(self.scores[active] - believed).max() > 0.1:
            self.give_up_single()

    def give_up_single(self) -> bool:
        """Go on in float64, straight after `renew`. Returns whether that is a change."""
        had, self._single = self._single is not None, None
        self._activate_all()
        return had

    def _economise(self, intercept: float, reach: float) -> None:
        """Set aside rows at a limit that are more than `reach` from leaving it; or, if few are, start a cache."""
        lines, rows, count = self._lines, self._lines.rows, len(self._ages)
        if self._whole:
            return
        idle, cached = idle_rows(*self._state, intercept - reach, intercept + reach), isinstance(lines, CachedLines)
        if max((0.5 if cached else 0.2) * count, 256) < np.count_nonzero(idle) < count - 2:
            self._keep(np.flatnonzero(~idle))
        elif not cached and lines.work > (rows.cost + 0.5) * count**2 and (capacity := self._capacity(rows, count)):
            self._lines = CachedLines(rows, lines.active, capacity)

    def _step_on_set(self, highest: float, lowest: float, free: int) -> None:
        lines, count, before = self._lines, len(self._ages), self._lines.work
        size = min(768, 256 + 2 * free, max(count // 8, 2 * free // 3) + 128)
        chosen = working_set(*self._state, highest, lowest, size // 3, size, self._ages)
        gram = lines.gram(chosen)
        moved, changes, gain, steps = smo(gram, chosen, *self._state, 0.2 * (highest - lowest), 6 * len(chosen))
        lines.add(moved, -changes, self._state[0])
        self.dual, self._moves = self.dual + gain, self._moves + len(moved)
        self.work += lines.work - before + steps * (0.1 * gram[0].nbytes + 60) + 8 * count + 5e4

    def _step_on_face(self, size: int, pace: float) -> None:
        """`pace` is the gain for each nanosecond that working sets have been giving."""
        rows = self._lines.rows
        cost = 0.002 * np.dtype(rows.real).itemsize * size**3 + (10 + rows.cost) * size**2 + _LEAST_FACE
        if not 2 < size < (self._cache_size / 128) ** 0.5 or self.work < self._face_at + self._patience * cost:
            return
        free, before = self._free(), self.dual
        if len(free) <= 2:  # `size` was counted before the last working set
            return
        wanted, beta, floors, ceilings = (part[free] for part in self._state)
        gram, lows, highs = self._lines.gram(free)[:, : len(free)], floors - beta, ceilings - beta
        change = face_step(gram, wanted - wanted.mean(), lows, highs)
        if change is not None and (rise := change @ wanted) > 0:
            change *= 1.0 if (bend := change @ (gram @ change.astype(gram.dtype))) < 2 * rise else rise / bend
            after = np.where(change <= lows, floors, np.where(change >= highs, ceilings, beta + change))
            self._state[1][free], change = after, after - beta
            self._lines.add(free, -change, self._state[0])
            self.dual += float(change @ (wanted + self._state[0][free])) / 2
        paid = self.dual - before > 0.3 * pace * cost
        self._patience = max(_PATIENCE, self._patience / 2) if paid else 2 * self._patience
        self._face_at = self.work = self.work + cost

    def rounds(self, target: float) -> Iterator[None]:
        """Yield after each round, until the active rows' estimated gap is within `target` or they stop gaining."""
        idle = 0
        while idle < 3:
            highest, lowest, intercept, slack, free = survey(*self._state, self._excess)
            violation = highest - lowest
            gap = violation / 2 if self._problem.hard else slack / max(self.dual + slack, 1e-300)
            if gap <= target or not 0 < violation < np.inf:
                return
            dual, work = self.dual, self.work
            self._step_on_set(highest, lowest, free)
            idle = 0 if self.dual > dual else idle + 1
            if violation > 0.5:  # which rows are free is still changing too much
                self._face_at = self.work
            else:
                self._step_on_face(free, (self.dual - dual) / (self.work - work))
            self._economise(intercept, 0.5 * violation)
            yield
