"""A classifier of any number of classes: training its planes, and scoring new points with them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse

from solver.arrays import Index, Matrix, Points, Vector, as_dense
from solver.kernels.functions import Kernel, Rbf
from solver.kernels.products import Form, KernelRows, in_form, quickest_form
from solver.multiclass import Strategy, class_scores, contests
from solver.result import MarginFit

_BATCH_CELLS = 2**19


@dataclass(frozen=True)
class Contest:
    """One plane's problem and its answer. `rows` ascend, and `signs` and the fit's row numbers are within them."""

    positive: int
    negative: int | None
    rows: Index
    signs: Vector
    fit: MarginFit

    @property
    def support(self) -> Index:
        return self.rows[self.fit.rows]


def train_planes(
    points: Points, codes: Index, weights: Vector, classes: int, strategy: Strategy,
    solve: Callable[[Points, Vector, Vector], MarginFit],
) -> Iterator[Contest]:  # fmt: skip
    """`solve` takes points, signs and weights. Rows of weight 0 take no part."""
    used = np.flatnonzero(weights)
    order = used[np.argsort(codes[used], kind="stable")]
    members = np.split(order, np.searchsorted(codes[order], np.arange(1, classes))) if classes > 2 else []
    everything = None
    for positive, negative in contests(classes, strategy):
        if negative is not None and classes > 2:
            rows = np.sort(np.concatenate([members[positive], members[negative]]))
            chosen = points[rows]
        else:
            if everything is None:
                everything = points if len(used) == len(weights) else points[used]
            rows, chosen = used, everything
        signs = np.where(codes[rows] == positive, 1.0, -1.0)
        yield Contest(positive, negative, rows, signs, solve(chosen, signs, weights[rows]))


@dataclass(frozen=True)
class Classifier:
    """Without a kernel, `factors` is (planes, d). With one it is CSR, (support rows, planes), of multiplier·sign."""

    classes: int
    strategy: Strategy
    factors: Points
    intercepts: Vector
    kernel: Kernel | None = None
    support: Points | None = None

    @classmethod
    def of(
        cls, planes: list[Contest], points: Points, classes: int, strategy: Strategy, kernel: Kernel | None
    ) -> "Classifier":
        intercepts = np.array([plane.fit.intercept for plane in planes], dtype=np.float64)
        if kernel is None:
            coefficients = np.array([plane.fit.coefficients for plane in planes], dtype=np.float64)
            sense = -1.0 if classes == 2 and planes[0].positive == 0 else 1.0  # a portrait of the first class
            return cls(classes, strategy, sense * coefficients, sense * intercepts)
        rows, places = np.unique(np.concatenate([plane.support for plane in planes]), return_inverse=True)
        values = np.concatenate([plane.fit.multipliers * plane.signs[plane.fit.rows] for plane in planes])
        columns = np.repeat(np.arange(len(planes)), [len(plane.fit.rows) for plane in planes])
        factors = scipy.sparse.csr_array((values, (places, columns)), shape=(len(rows), len(planes)))
        return cls(classes, strategy, factors, intercepts, kernel, points[rows])

    @property
    def size(self) -> int:
        """The numbers that each prediction goes through."""
        return int(self.factors.size + (0 if self.support is None else self.support.size))

    @cached_property
    def _expansion(self) -> tuple[KernelRows, Vector | None, Index, Index]:
        assert self.kernel is not None
        support, form, _ = quickest_form(self.support)
        origin = support.mean(axis=0) if form is Form.DENSE and isinstance(self.kernel, Rbf) else None
        rows = KernelRows(self.kernel, support if origin is None else support - origin, form)
        return rows, origin, self.factors.indices.astype(np.int64), self.factors.indptr.astype(np.int64)

    def kernel_rows(self, points: Points) -> tuple[KernelRows, KernelRows]:
        """The support rows and these points, as the two sides of the kernel's matrix."""
        support, origin, _, _ = self._expansion
        points = in_form(points, support.form)
        return support, KernelRows(support.kernel, points if origin is None else points - origin, support.form)

    def plane_scores(self, points: Points) -> Matrix:
        """(planes, n), for points as `as_points` gives them."""
        if self.kernel is None:
            dense = isinstance(points, np.ndarray)
            scores = self.factors @ points.T if dense else as_dense(points @ self._by_column).T
        else:
            scores = np.zeros((len(self.intercepts), points.shape[0]))
            if self.factors.nnz:
                (support, queries), (_, _, planes, starts) = self.kernel_rows(points), self._expansion
                support.spread(np.arange(support.count), queries, self.factors.data, planes, starts, scores)
        scores += self.intercepts[:, None]
        return np.asarray(scores)

    @cached_property
    def _by_column(self) -> Matrix:
        return np.ascontiguousarray(self.factors.T)

    def in_batches(self, points: Points) -> Iterator[Matrix]:
        """The planes' scores, for a bounded number of rows at a time."""
        count, step = points.shape[0], max(256, _BATCH_CELLS // len(self.intercepts))
        step = step if self.kernel is None else min(step, 2**14)
        for start in range(0, count, step):
            yield self.plane_scores(points if count <= step else points[start : start + step])

    def scores(self, points: Points) -> Vector | Matrix:
        """One a row for two classes, above 0 for the second; else one a class, the highest winning."""
        scores = [class_scores(batch, self.classes, self.strategy) for batch in self.in_batches(points)]
        return scores[0] if len(scores) == 1 else np.concatenate(scores)
