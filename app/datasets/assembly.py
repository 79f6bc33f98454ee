"""From what a reader gave to a dataset, or to points in a model's layout."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets import labels
from app.datasets.dataset import Dataset, Places
from app.datasets.layout import Layout
from app.datasets.schemas import Column, ReadOptions
from app.datasets.sources import Arrays, Table, check_points, check_weights
from app.errors import Invalid, listed, shown
from app.settings import Settings
from solver.arrays import Matrix, Points, Vector


def _numbers(table: Table, position: int) -> Vector:
    cells = pc.utf8_trim_whitespace(table.cells[position])
    numeric = pc.match_substring_regex(cells, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    if (row := pc.index(numeric, False).as_py()) >= 0:
        name = shown(table.cells.column_names[position])
        raise Invalid(
            f"Column {name}, {table.row(row)} is {shown(cells[row].as_py())}, not a number. "
            "Name a column of labels with ?label=, and leave others out with ?ignore=."
        )
    return np.asarray(cells.cast(pa.float64()))


def _matrix(table: Table, positions: list[int]) -> Matrix:
    points = np.empty((table.cells.num_rows, len(positions)))
    for feature, position in enumerate(positions):
        points[:, feature] = _numbers(table, position)
    check_points(points, "The table")
    return points


def _position(names: list[str], given: str) -> int:
    if given in names:
        return names.index(given)
    if given.isdecimal() and int(given) < len(names):
        return int(given)
    raise Invalid(f"There is no column {shown(given)}. The columns are {listed(names)}.")


def _from_table(table: Table, options: ReadOptions, settings: Settings) -> Dataset:
    names = table.cells.column_names
    usual = [name for name in names if name.lower() in ("label", "class", "target")]
    given = {
        "label": options.label or (usual[0] if len(usual) == 1 else None),
        "id": options.id,
        "weight": options.weight,
    }
    special = {role: _position(names, name) for role, name in given.items() if name is not None}
    roles = {_position(names, name): "ignored" for group in options.ignore for name in group.split(",")}
    roles |= {position: role for role, position in special.items()}
    columns = [
        Column.model_validate(
            {
                "name": name,
                "position": at,
                "role": roles.get(at, "feature"),
                "kind": "text" if at in roles else "number",
            }
        )
        for at, name in enumerate(names)
    ]
    points = _matrix(table, [column.position for column in columns if column.role == "feature"])
    return Dataset(
        points,
        Layout(features=points.shape[1], columns=columns, named=table.named, table=True),
        table.format,
        labels.from_column(table.cells[special["label"]], settings, typed=False) if "label" in special else None,
        check_weights(_numbers(table, special["weight"]), "weight") if "weight" in special else None,
        Places(table.cells[special["id"]].combine_chunks() if "id" in special else None, table.lines),
    )


def _from_arrays(arrays: Arrays, options: ReadOptions) -> Dataset:
    if given := list(options.model_dump(exclude_defaults=True)):
        raise Invalid(f"The parameter {listed(given)} is for tables, but this is a matrix ({arrays.format}).")
    names = arrays.names or []
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Invalid(f"feature_names: {listed(repeated, 3)} is there more than once.")
    columns = [Column(name=name, position=at, role="feature", kind="number") for at, name in enumerate(names)]
    layout = Layout(features=arrays.points.shape[1], columns=columns, named=bool(names))
    return Dataset(arrays.points, layout, arrays.format, arrays.labels, arrays.weights, arrays.places)


def as_dataset(source: Arrays | Table, options: ReadOptions, settings: Settings) -> Dataset:
    dataset = _from_table(source, options, settings) if isinstance(source, Table) else _from_arrays(source, options)
    settings.limit("max_rows", dataset.rows, "rows")
    settings.limit("max_features", dataset.layout.features, "features")
    return dataset


def _matching(names: list[str], layout: Layout) -> list[int]:
    places = {name: place for place, name in enumerate(names)}
    if missing := [column.name for column in layout.inputs if column.name not in places]:
        raise Invalid(f"The model needs the column {listed(missing)}, which is not among {listed(names)}.")
    return [places[column.name] for column in layout.inputs]


def in_layout(source: Arrays | Table, layout: Layout) -> tuple[Points, Places]:
    """New points with the features of the model's dataset, matched by name where both sides have names."""
    if isinstance(source, Table):
        names = source.cells.column_names
        if source.named and layout.named:
            positions = _matching(names, layout)
        elif len(names) == len(layout.columns):
            positions = [column.position for column in layout.inputs]
        else:
            positions = list(range(len(names)))
        points, places = _matrix(source, positions), Places()
    else:
        points, places = source.points, source.places
        if source.names and layout.named:
            points = points[:, _matching(source.names, layout)]
    if points.shape[1] != layout.features:
        raise Invalid(f"points: each row has {points.shape[1]:,} values, but the model takes {layout.features:,}.")
    return points, places
