"""What clients send and get back for predictions."""

from pydantic import Field

from app.datasets.schemas import FileOptions
from app.schema import Label, Output, RowId, omitted


class PredictOptions(FileOptions):
    scores: bool = Field(True, description="`false` leaves the scores out.")
    top: int | None = Field(None, ge=1, description="Adds each row's best labels, this many, with their scores.")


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
    lines: list[int] | None = omitted("Each row's line in the file, if blank lines among them were passed over.")
    filled_cells: int | None = omitted("Missing cells, filled from the training rows. Left out if there were none.")
    unseen_categories: int | None = omitted("Cells with a category that training did not have; they count as none.")
    unseen_features: int | None = omitted("Sparse entries beyond the model's features, which were left out.")
