"""What every method's request has, and what a method must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from app.datasets.dataset import Dataset
from app.datasets.schemas import DatasetDescription
from app.datasets.schemas import Points as InlinePoints
from app.models.model import Model
from app.schema import Input, Json, Label, Name
from app.training.preparation import Preparation, Scale
from solver import Budget
from solver.arrays import Points, Vector
from solver.rows import as_points


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    points: Points
    weights: Vector
    """0 for the rows that are not trained on."""
    preparation: Preparation


@dataclass(frozen=True)
class Trained:
    request: "Method"
    """With the defaults that depend on the data resolved too."""
    outcome: str
    model: Model | None
    report: Json
    certificate: Json
    rows: dict[str, np.ndarray]
    meanings: dict[str, list[Label]]


class Method(Input, ABC):
    """A method is its request's schema, which knows how to check it against a dataset and how to run it."""

    moves_origin: ClassVar[bool] = True
    """Whether the answer stays the same when the data is centred."""

    dataset: str | InlinePoints = Field(description="A dataset's id, or its points in place.")
    method: str
    name: Name | None = Field(None, description="The model becomes the next version of this name.")
    scale: Scale | None = Field(None, description="Unset, `standard` for a soft margin on a table, else `none`.")
    time_limit: float = Field(600.0, gt=0, le=30 * 86400, description="Seconds of training.")

    def resolve(self, dataset: DatasetDescription) -> Self:
        """Fill in the defaults, or raise `Invalid` if this dataset cannot satisfy the request."""
        return self.filled(scale="none")

    def filled(self, **defaults: Any) -> Self:
        return self.model_copy(update={name: value for name, value in defaults.items() if getattr(self, name) is None})

    def row_weights(self, dataset: Dataset) -> Vector:
        return np.ones(dataset.rows) if dataset.weights is None else dataset.weights

    def prepare(self, dataset: Dataset) -> Prepared:
        assert self.scale is not None
        points, weights = as_points(dataset.points), self.row_weights(dataset)
        preparation = Preparation.learn(points, weights, self.scale, centre=self.moves_origin)
        return Prepared(dataset, preparation.apply(points), weights, preparation)

    @abstractmethod
    def train(self, data: Prepared, budget: Budget) -> Trained: ...
