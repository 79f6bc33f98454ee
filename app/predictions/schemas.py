"""What clients send and get back for predictions."""

from pydantic import Field

from app.schema import Input, Label, Output, Parameters, RowId, omitted


class NewPoints(Input):
    points: list[list[float]] = Field(min_length=1, description="One list of numbers a row.")
    ids: list[RowId] | None = Field(None, description="Given back with the answer.")
    feature_names: list[str] | None = Field(None, description="If the model's have names too, they are matched.")


class PredictOptions(Parameters):
    scores: bool = Field(True, description="`false` leaves the scores out.")
    top: int | None = Field(None, ge=1, description="Adds each row's best labels, this many, with their scores.")
    header: bool | None = Field(None, description="Whether a file's first row names the columns.")


class Ranked(Output):
    label: Label
    score: float


class Predictions(Output):
    model: str
    version: int | None
    classes: list[Label]
    labels: list[Label]
    scores: list[float] | list[list[float]] | None = omitted(
        "With two classes one a row, above 0 for the second class; with more, one a class."
    )
    top: list[list[Ranked]] | None = omitted()
    ids: list[RowId | None] | None = omitted()
