"""Comma-separated text."""

import csv
import io

import numpy as np
import pyarrow as pa
import pyarrow.csv

from app.datasets.schemas import ReadOptions
from app.datasets.sources import Table
from app.errors import Invalid, Unreadable
from app.web.bodies import Body


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def read_delimited(body: Body, options: ReadOptions) -> Table:
    try:
        with io.TextIOWrapper(body.open(), encoding="utf-8-sig", newline="") as text:
            first = next(csv.reader(text), [])
        named = not any(map(_is_number, first)) if options.header is None else options.header
        positions = [str(position) for position in range(len(first))]
        with body.open() as file:
            cells = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(column_names=positions, skip_rows_after_names=named, use_threads=False),
                convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
            )
    except (UnicodeError, csv.Error, pa.ArrowException) as error:
        raise Unreadable(f"The body is not JSON, an .npz or CSV: {str(error)[:200]}.") from None
    if cells.num_rows == 0:
        raise Invalid("The file has a header but no rows.")
    return Table("csv", cells.rename_columns(first if named else positions), named, np.arange(len(cells)) + 1 + named)
