"""What clients send and are told about datasets."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from app.schema import Input, Label, Output, Parameters, RowId, omitted


class Points(Input):
    """A dataset as JSON. This describes the form; the readers check it, far quicker than a model could."""

    points: list[list[float]] = Field(min_length=1, description="One list of numbers a row, all of one length.")
    labels: list[Label] | None = Field(None, description="All strings, all numbers or all booleans.")
    weights: list[float] | None = Field(None, description="A weight of 3 acts as three copies, and 0 as none.")
    ids: list[RowId] | None = Field(None, description="Shown beside each row's number.")
    feature_names: list[str] | None = None


class ReadOptions(Parameters):
    """How to read a file. A column is given by its name or, failing that, by its position from 0."""

    label: str | None = Field(None, description="The column of labels.")
    id: str | None = Field(None, description="The column of row ids.")
    weight: str | None = Field(None, description="The column of row weights.")
    ignore: list[str] = Field([], description="Columns to leave out: repeat it, or separate them with commas.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")


class Column(Output):
    """What was understood of one column."""

    name: str
    position: int
    role: Literal["feature", "label", "id", "weight", "ignored"]
    kind: Literal["number", "text"]
    note: str | None = omitted("Why it has this role, where nobody asked for it.")


class ClassCount(Output):
    label: Label
    count: int


class DatasetSummary(Output):
    id: str
    created_at: datetime
    format: str
    rows: int
    features: int
    sparse: bool
    table: bool = Field(description="Whether the columns have units of their own, as against a matrix's.")
    classes: list[ClassCount] = Field(description="In sorted order; empty without labels.")
    weightless_classes: list[Label] = Field(description="Classes whose rows all have weight 0.")


class DatasetDescription(DatasetSummary):
    columns: list[Column] = Field(description="Empty for a matrix without names.")
    likely_labels: list[str] = Field(description="Without labels, the columns that look as if they held them.")
