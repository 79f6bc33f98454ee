"""What a reader gives: arrays that are points already, or a table whose columns have yet to be understood."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from app.datasets.dataset import Places
from app.datasets.labels import Labels
from app.errors import Invalid
from solver.arrays import Index, Points, Vector
from solver.rows import LARGEST_VALUE

_LARGEST_WEIGHT = 1e30


@dataclass(frozen=True)
class Arrays:
    format: str
    points: Points
    labels: Labels | None = None
    weights: Vector | None = None
    names: list[str] | None = None
    places: Places = field(default_factory=Places)


@dataclass(frozen=True)
class Table:
    format: str
    cells: pa.Table
    named: bool
    lines: Index | None = None

    def row(self, row: int) -> str:
        return f"row {row}" if self.lines is None else f"row {row} (line {self.lines[row]})"


def check_points(points: Points, field: str) -> None:
    if 0 in points.shape:
        raise Invalid(f"{field} has {points.shape[0]} rows of {points.shape[1]} values. It needs at least one of each.")
    values = points if isinstance(points, np.ndarray) else points.data
    if values.size == 0 or -LARGEST_VALUE <= float(values.min()) <= float(values.max()) <= LARGEST_VALUE:
        return
    place = int(np.argmin(np.abs(values.astype(np.float64, copy=False)) <= LARGEST_VALUE))
    if isinstance(points, np.ndarray):
        row, column = divmod(place, points.shape[1])
    else:
        row, column = int(np.searchsorted(points.indptr, place, side="right")) - 1, points.indices[place]
    raise Invalid(f"{field}: row {row}, column {column} is {values.flat[place]}. Values must be finite, within ±1e100.")


def check_weights(weights: Vector, field: str) -> Vector:
    sound = (weights == 0) | ((weights >= 1 / _LARGEST_WEIGHT) & (weights <= _LARGEST_WEIGHT))
    if not sound.all():
        row = sound.argmin()
        raise Invalid(f"{field}: row {row} is {weights[row]}. A weight must be 0, or between 1e-30 and 1e30.")
    return weights


def check_length(field: str, found: int, wanted: int, of: str = "rows") -> None:
    if found != wanted:
        raise Invalid(f"{field} has {found:,} values, but there are {wanted:,} {of}.")
