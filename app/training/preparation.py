"""Scaling: learnt from the training rows, stored in the model, and applied by the same code to new points."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from app.schema import Json
from solver.arrays import Points, Vector, as_dense
from solver.rows import Rows, as_points

Scale = Literal["none", "standard", "unit_norm"]

UNITS: dict[Scale, str] = {
    "none": "the data's own units",
    "standard": "standard deviations of each column",
    "unit_norm": "units of rows scaled to length 1",
}


@dataclass(frozen=True)
class Preparation:
    """prepared = (x − subtract)/divide; or, for unit_norm, x/‖x‖ with a row of zeros left as it is."""

    scale: Scale
    subtract: Vector | None = None
    divide: Vector | None = None

    @classmethod
    def learn(cls, points: Points, weights: Vector, scale: Scale, *, centre: bool) -> "Preparation":
        """Rows count by their weights. Sparse data is never centred, so that it stays sparse."""
        if scale != "standard":
            return cls(scale)
        rows = Rows(points)
        mean, spread = rows.weighted_moments(weights)
        return cls(scale, mean if centre and rows.dense else None, np.where(spread > 0, spread, 1.0))

    def apply(self, points: Points) -> Points:
        points = as_points(points)
        if self.subtract is not None:
            points = as_dense(points) - self.subtract
            points /= self.divide
            return points
        if self.scale == "none":
            return points
        dense = isinstance(points, np.ndarray)
        if self.divide is not None:
            divisors = self.divide if dense else self.divide[points.indices]
        else:
            lengths = np.linalg.norm(points, axis=1) if dense else scipy.sparse.linalg.norm(points, axis=1)
            lengths[lengths == 0] = 1.0
            divisors = lengths[:, None] if dense else np.repeat(lengths, np.diff(points.indptr))
        if dense:
            return points / divisors
        return scipy.sparse.csr_array((points.data / divisors, points.indices, points.indptr), shape=points.shape)

    def describe(self) -> Json:
        return {name: value for name, value in vars(self).items() if value is not None}
