"""Lines of the kernel's matrix among the active rows: computed when needed or, where that is slow, kept."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Index, Matrix, Vector, compiled
from solver.kernels.products import KernelRows


@compiled
def _gather(lines: Matrix, slots: Index, rows: Index, out: Matrix) -> None:
    """Fill in the entries that the kept lines have; a slot below 0 is a line that is not kept."""
    for line in range(len(slots)):
        if slots[line] >= 0:
            for column in range(len(rows)):
                out[line, column] = lines[slots[line], rows[column]]
    for line in range(len(slots)):
        if slots[line] < 0:
            for column in range(len(rows)):
                out[line, column] = out[column, line]


@compiled
def _add_lines(lines: Matrix, slots: Index, factors: Vector, out: Vector) -> None:
    for line in range(len(slots)):
        values, factor = lines[slots[line]], factors[line]
        for column in range(len(out)):
            out[column] += factor * values[column]


class Lines:
    """`work` counts the nanoseconds used, roughly."""

    def __init__(self, rows: KernelRows, cost: float) -> None:
        self.rows, self._cost, self.work = rows, cost * np.dtype(rows.real).itemsize / 4, 0.0

    def gram(self, chosen: Index) -> NDArray[Any]:
        self.work += self._cost * len(chosen) ** 2
        return self.rows.gram(chosen)

    def add(self, chosen: Index, factors: Vector, scores: Vector) -> None:
        self.work += self._cost * len(chosen) * len(scores)
        scores += self.rows.sums(chosen, factors, self.rows)


class CachedLines(Lines):
    """Keeps the `capacity` lines that were used last."""

    def __init__(self, rows: KernelRows, cost: float, capacity: int) -> None:
        super().__init__(rows, cost)
        capacity = min(capacity, rows.count)
        self._lines = np.zeros((capacity, rows.count), rows.real)  # untouched pages cost no memory
        self._slots, self._owners = np.full(rows.count, -1), np.full(capacity, -1)
        self._used, self._clock = np.zeros(capacity, dtype=np.int64), 0
        if capacity == rows.count <= 300:  # nearly all will be needed, and one product is quicker than many
            self._load(np.arange(capacity))

    def _load(self, chosen: Index) -> Index:
        self._clock += 1
        slots = self._slots[chosen]
        self._used[slots[slots >= 0]] = self._clock
        if len(missing := chosen[slots < 0]):
            free = np.argsort(self._used, kind="stable")[: len(missing)]
            taken = free[self._owners[free] >= 0]
            self._slots[self._owners[taken]], self._lines[taken] = -1, 0
            self._slots[missing], self._owners[free], self._used[free] = free, missing, self._clock
            self.rows.fill(missing, self.rows, free, self._lines)
        self.work += (self._cost * len(missing) + 0.4 * len(chosen)) * self.rows.count
        return self._slots[chosen]

    def gram(self, chosen: Index) -> NDArray[Any]:
        """Most of a working set does not move, so whole lines are computed only when they are added."""
        slots, out = self._slots[chosen], np.empty((len(chosen), len(chosen)), self.rows.real)
        _gather(self._lines, slots, chosen, out)
        if len(missing := np.flatnonzero(slots < 0)):
            out[np.ix_(missing, missing)] = super().gram(chosen[missing])
        self.work += 3 * out.size
        return out

    def add(self, chosen: Index, factors: Vector, scores: Vector) -> None:
        if len(chosen) > len(self._lines):
            super().add(chosen, factors, scores)
        else:
            _add_lines(self._lines, self._load(chosen), factors, scores)
