"""How a source's columns become features. A model keeps its dataset's layout, and reads new points by it."""

from functools import cached_property

from pydantic import BaseModel

from app.datasets.schemas import Column


class Layout(BaseModel):
    features: int
    columns: list[Column] = []
    named: bool = False
    table: bool = False

    @cached_property
    def inputs(self) -> list[Column]:
        return [column for column in self.columns if column.role == "feature"]

    def feature_name(self, feature: int) -> str:
        return self.inputs[feature].name if self.columns else str(feature)
