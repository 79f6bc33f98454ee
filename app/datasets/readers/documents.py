"""JSON."""

from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pydantic_core

from app.datasets import labels
from app.datasets.dataset import Places
from app.datasets.schemas import Points
from app.datasets.sources import Arrays, check_length, check_points, check_weights
from app.errors import Invalid, Unreadable, listed, shown
from app.settings import Settings
from app.web.bodies import Body
from solver.arrays import Matrix, Vector


def parse(body: Body) -> Any:
    """NaN is let through, so that the message about it can give its row and column."""
    with body.open() as file:
        try:
            return pydantic_core.from_json(file.read(), allow_inf_nan=True)
        except ValueError as error:
            raise Unreadable(f"The body is not valid JSON: {error}.") from None


def _floats(values: Any, count: int) -> Vector:
    try:
        return np.fromiter(values, np.float64, count)
    except OverflowError:
        raise Invalid("A whole number has too many digits. Values must be finite, within ±1e100.") from None


def _stray(values: list[Any], kinds: set[type]) -> int | None:
    """The place of the first value of another type."""
    if set(map(type, values)) <= kinds:
        return None
    return next(place for place, value in enumerate(values) if type(value) not in kinds)


def _matrix(rows: list[Any], settings: Settings) -> Matrix:
    if (row := _stray(rows, {list})) is not None:
        raise Invalid(f"points: row {row} is {shown(rows[row])}, not a list. One point is sent as [[1.5, 2]].")
    width = len(rows[0]) if rows else 0
    settings.limit("max_features", width, "features")
    for row, values in enumerate(rows):
        if len(values) != width:
            raise Invalid(f"points: row {row} has {len(values):,} values, but row 0 has {width:,}.")
    flat = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
    if (place := _stray(flat, {int, float})) is not None:
        raise Invalid(f"points: row {place // width}, column {place % width} is {shown(flat[place])}, not a number.")
    points = _floats(flat, len(flat)).reshape(len(rows), width)
    check_points(points, "points")
    return points


def _list(document: dict[str, Any], field: str, length: int, of: str = "rows") -> list[Any] | None:
    values = document.get(field)
    if values is None:
        return None
    if not isinstance(values, list):
        raise Invalid(f"{field} must be a list, not {shown(values)}.")
    check_length(field, len(values), length, of)
    return values


def _weights(values: list[Any]) -> Vector:
    if (row := _stray(values, {int, float})) is not None:
        raise Invalid(f"weights: row {row} is {shown(values[row])}, not a number.")
    return check_weights(_floats(values, len(values)), "weights")


def _ids(values: list[Any]) -> pa.Array:
    whole = type(values[0]) is int
    if (row := _stray(values, {int if whole else str})) is not None:
        raise Invalid(f"ids: row {row} is {shown(values[row])}. Ids must be all strings or all whole numbers.")
    try:
        return pa.array(values, pa.int64() if whole else pa.large_string())
    except OverflowError:
        raise Invalid("ids: a number does not fit in 64 bits. Send the ids as strings.") from None


def _names(values: list[Any]) -> list[str]:
    if (place := _stray(values, {str})) is not None:
        raise Invalid(f"feature_names: name {place} is {shown(values[place])}, not a string.")
    return values


def read_document(document: Any, settings: Settings) -> Arrays:
    if not isinstance(document, dict):
        raise Invalid('The JSON must be an object such as {"points": [[1.5, 2], [3, 4]]}.')
    if unknown := [field for field in document if field not in Points.model_fields]:
        raise Invalid(f"Unknown field {listed(unknown, 3)}. Points come with {listed(list(Points.model_fields))}.")
    rows = document.get("points")
    if not isinstance(rows, list):
        raise Invalid("points is required, and must be a list of rows such as [[1.5, 2], [3, 4]].")
    settings.limit("max_rows", len(rows), "rows")
    points = _matrix(rows, settings)
    given, weights, ids = (_list(document, field, len(rows)) for field in ("labels", "weights", "ids"))
    names = _list(document, "feature_names", points.shape[1], "features")
    return Arrays(
        "json",
        points,
        None if given is None else labels.from_list(given, settings),
        None if weights is None else _weights(weights),
        None if names is None else _names(names),
        Places(None if ids is None else _ids(ids)),
    )
