"""What clients are told about models."""

from datetime import datetime

from pydantic import Field

from app.schema import Json, Label, Output


class ModelDescription(Output):
    id: str
    created_at: datetime
    name: str | None
    version: int | None = Field(description="Counts from 1 within a name, and is never used again.")
    job: str
    dataset: str
    method: str
    outcome: str
    summary: str
    classes: list[Label]
    features: int
    probabilities: bool
    request: Json = Field(description="The job's request, with every default resolved.")
    links: dict[str, str]
