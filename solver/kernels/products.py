"""Kernel values, a cache-sized tile at a time: one matrix product, then the kernel's function and the sums.

The same code runs in float32, for the solver's steps, and in float64, for proofs and predictions.
"""

import enum
import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from solver.arrays import COMPILE_OPTIONS, Index, Matrix, Points, Vector, as_dense, compiled, compiled_in_order
from solver.kernels.exponential import exp2m1
from solver.kernels.functions import Kernel, Rbf
from solver.rows import Raw, Rows, as_sparse, raw_form, squared_distance

_DENSE_CHUNK, _SPARSE_CHUNK, _TILE = 512, 2**14, 2**17
# Where gamma·‖x‖² is beyond this, ‖x‖² + ‖z‖² − 2x·z has lost too many digits, and near pairs are subtracted directly.
_FAR = 200.0
_LARGEST_DENSE_COPY = 2**26


def _dense_products(left: Raw, rows: Index, right: Raw, start: int, tile: Matrix) -> None:
    gathered = np.empty((len(rows), left.shape[1]), tile.dtype)
    for place in range(len(rows)):
        for column in range(left.shape[1]):
            gathered[place, column] = left[rows[place], column]
    np.dot(gathered, right[start : start + tile.shape[1]].T, tile)


def _sparse_products(left: Raw, rows: Index, right: Raw, start: int, tile: Matrix) -> None:
    """`right` lists, for each chunk and column, the rows of that chunk that use the column."""
    (values, columns, starts), (other_values, others, lists, width) = left, right
    lists = lists[start // _SPARSE_CHUNK * width :]
    for place in range(len(rows)):
        line = tile[place]
        line[:] = 0
        for entry in range(starts[rows[place]], starts[rows[place] + 1]):
            value, column = values[entry], columns[entry]
            for other in range(lists[column], lists[column + 1]):
                line[others[other]] += value * other_values[other]


def _panel_products(left: Raw, rows: Index, right: Raw, start: int, tile: Matrix) -> None:
    """`right` holds each chunk dense and transposed, so that an entry of a sparse row meets a whole line at once."""
    (values, columns, starts), panel = left, right[start // right.shape[2]]
    for place in range(len(rows)):
        line, at, end = tile[place], np.int64(starts[rows[place]]), np.int64(starts[rows[place] + 1])
        line[:] = 0
        while at + 4 <= end:
            a, b, c, d = values[at], values[at + 1], values[at + 2], values[at + 3]
            p, q, r, s = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
            for other in range(len(line)):
                line[other] += a * panel[p, other] + b * panel[q, other] + c * panel[r, other] + d * panel[s, other]
            at += 4
        for entry in range(at, end):
            a, p = values[entry], columns[entry]
            for other in range(len(line)):
                line[other] += a * panel[p, other]


def _products(left: Raw, rows: Index, right: Raw, start: int, tile: Matrix) -> None:
    """For compiled code only: the inner products of `rows` with the chunk of `right` that begins at `start`."""


@overload(_products, jit_options=COMPILE_OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _choose_products(left: Any, rows: Any, right: Any, start: Any, tile: Any) -> Any:
    if isinstance(left, types.Array):
        return _dense_products
    return _panel_products if isinstance(right, types.Array) else _sparse_products


@compiled
def _fill_panels(raw: Raw, panels: Matrix) -> None:
    (values, columns, starts), chunk = raw, panels.shape[2]
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            panels[row // chunk, columns[entry], row % chunk] = values[entry]


@compiled_in_order
def _rbf(line: Vector, scale: Any, own: Any, others: Vector) -> None:
    zero = scale - scale
    for place in range(len(line)):
        exponent = scale * line[place] - (own + others[place])
        line[place] = exp2m1(exponent if exponent < zero else zero)


@compiled
def _polynomial(line: Vector, scale: Any, offset: Any, degree: int, base: Vector) -> None:
    for place in range(len(line)):
        line[place] = base[place] = scale * line[place] + offset
    for _ in range(degree - 1):
        for place in range(len(line)):
            line[place] *= base[place]


@compiled
def _add(target: Vector, factor: Any, line: Vector) -> None:
    for place in range(len(line)):
        target[place] += factor * line[place]


@compiled
def _spread(
    left: Raw, left_levels: Vector, rows: Index, right: Raw, inverted: Raw, right_levels: Vector, chunk: int,
    shape: Vector, far: Index, factors: Vector, targets: Index, starts: Index, out: Matrix,
) -> None:  # fmt: skip
    """Add each row's kernel values with all of `right`, times its factors, to its target lines of `out`."""
    scale, offset, degree = shape[0], shape[1], int(shape[2])
    rate = scale / 2 * math.log(2)
    height = max(1, min(len(rows), _TILE // min(chunk, len(right_levels))))
    space, base = np.empty(height * min(chunk, len(right_levels)), out.dtype), np.empty(chunk, out.dtype)
    for start in range(0, len(right_levels), chunk):
        levels = right_levels[start : start + chunk]
        far_here = far[np.searchsorted(far, start) : np.searchsorted(far, start + chunk)]
        for top in range(0, len(rows), height):
            some = rows[top : top + height]
            tile = space[: len(some) * len(levels)].reshape((len(some), len(levels)))
            _products(left, some, inverted, start, tile)
            for place in range(len(some)):
                line, own = tile[place], left_levels[some[place]]
                if degree:
                    _polynomial(line, scale, offset, degree, base)
                else:
                    doubtful = far_here if own > _FAR else far_here[:0]
                    for other in doubtful:
                        base[other - start] = line[other - start]
                    _rbf(line, scale, own, levels)
                    for other in doubtful:
                        if scale * base[other - start] > (own + right_levels[other]) * (1 - 1e-4) - 60:
                            line[other - start] = np.expm1(-rate * squared_distance(left, some[place], right, other))
                for entry in range(starts[top + place], starts[top + place + 1]):
                    _add(out[targets[entry], start : start + len(line)], factors[entry], line)


class Form(enum.Enum):
    """How inner products are taken."""

    DENSE = "a matrix product"
    PANELS = "sparse rows against dense panels"
    SPARSE = "sparse rows against lists of each column's users"


def quickest_form(points: Points) -> tuple[Points, Form, float]:
    """The points as that form needs them, and roughly the nanoseconds that one kernel value takes in float32."""
    (count, width), dense = points.shape, isinstance(points, np.ndarray)
    if dense and width < 32:
        return points, Form.DENSE, 0.6 + 0.025 * width
    sample = points[:: max(1, count // 64, count * width // 2**16)] if dense else points
    shares = (np.count_nonzero(sample, axis=0) if dense else np.bincount(points.indices)) / sample.shape[0]
    costs = {Form.DENSE: 0.025 * width, Form.PANELS: 0.3 + 0.06 * shares.sum(), Form.SPARSE: 1 + 1.2 * shares @ shares}
    if width > 1024:  # a panel would not stay in the processor's cache
        del costs[Form.PANELS]
    if not dense and count * width > _LARGEST_DENSE_COPY:
        costs = {Form.SPARSE: costs[Form.SPARSE]}
    form = min(costs, key=costs.__getitem__)
    return in_form(points, form), form, 0.6 + float(costs[form])


def in_form(points: Points, form: Form) -> Points:
    return as_dense(points) if form is Form.DENSE else as_sparse(points)


class KernelRows:
    """Points as one side of a kernel's matrix, in the precision of `points`."""

    def __init__(self, kernel: Kernel, points: Points, form: Form, squares: Vector | None = None) -> None:
        assert kernel.gamma is not None
        self.kernel, self.points, self.count = kernel, points, int(points.shape[0])
        self.form, self.real = form, points.dtype.type
        # A panel should stay in the processor's second-level cache.
        panel = (
            min(_DENSE_CHUNK, max(64, 2**17 // points.dtype.itemsize // points.shape[1] // 32 * 64))
            if form is Form.PANELS
            else 0
        )
        self._chunk = panel or (_DENSE_CHUNK if form is Form.DENSE else _SPARSE_CHUNK)
        self.squares = Rows(points).squares if squares is None else squares
        self._raw = raw_form(points)
        if isinstance(kernel, Rbf):
            rate = kernel.gamma / math.log(2)
            self._shape, self._levels = np.array([2 * rate, 0, 0], self.real), (rate * self.squares).astype(self.real)
        else:
            self._shape = np.array([kernel.gamma, kernel.offset, kernel.degree], self.real)
            self._levels = np.zeros(self.count, self.real)
        self.far = np.flatnonzero(self._levels > _FAR)

    def take(self, rows: Index) -> "KernelRows":
        points = self.points.take(rows, axis=0) if self.form is Form.DENSE else self.points[rows]
        return KernelRows(self.kernel, points, self.form, self.squares[rows])

    def in_single(self) -> "KernelRows":
        return KernelRows(self.kernel, self.points.astype(np.float32), self.form, self.squares)

    @cached_property
    def _inverted(self) -> Raw:
        if self.form is Form.DENSE:
            return self._raw
        if self.form is Form.PANELS:
            panels = np.zeros((-(-self.count // self._chunk), self.points.shape[1], self._chunk), self.real)
            _fill_panels(self._raw, panels)
            return panels
        chunks = [self.points[start : start + _SPARSE_CHUNK].T for start in range(0, self.count, _SPARSE_CHUNK)]
        for chunk in chunks:
            chunk.resize(chunk.shape[0], _SPARSE_CHUNK)
        return *raw_form(scipy.sparse.vstack([chunk.tocsr() for chunk in chunks], format="csr")), self.points.shape[1]

    def spread(
        self, rows: Index, right: "KernelRows", factors: Vector, targets: Index, starts: Index, out: NDArray[Any]
    ) -> None:
        """out[target] += factor·K(row, right), for the entries that `starts` gives each of `rows` as in CSR."""
        _spread(
            self._raw, self._levels, rows, right._raw, right._inverted, right._levels,
            right._chunk, self._shape, right.far,
            np.array(factors, self.real), targets, starts, out,
        )  # fmt: skip

    def sums(self, rows: Index, factors: Vector, right: "KernelRows") -> NDArray[Any]:
        """Σ factor·K(row, z) for each z of `right`."""
        out = np.zeros((1, right.count), self.real)
        self.spread(rows, right, factors, np.zeros(len(rows), np.int64), np.arange(len(rows) + 1), out)
        return np.asarray(out[0])

    def fill(self, rows: Index, right: "KernelRows", lines: Index, out: NDArray[Any]) -> None:
        """Add K(row, right) to each row's line of `out`."""
        self.spread(rows, right, np.ones(len(rows)), lines, np.arange(len(rows) + 1), out)

    def gram(self, rows: Index) -> NDArray[Any]:
        out = np.zeros((len(rows), len(rows)), self.real)
        self.fill(
            rows, self if np.array_equal(rows, np.arange(self.count)) else self.take(rows), np.arange(len(rows)), out
        )
        return out
