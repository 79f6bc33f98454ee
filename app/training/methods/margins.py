"""The soft and the hard margin."""

from typing import Annotated, Literal, Self

from pydantic import Field

import solver
from app.datasets.schemas import DatasetDescription
from app.training.methods.classifier import Classifier
from solver.arrays import Points, Vector

Tolerance = Annotated[
    float, Field(ge=1e-9, lt=1, description="The relative gap between the bounds at which the answer is `optimal`.")
]


class SoftMargin(Classifier):
    """Minimise ½‖w‖² + c·Σ weight·hinge loss. There is always an answer."""

    method: Literal["soft_margin"] = "soft_margin"
    c: float | None = Field(None, ge=1e-30, le=1e30, description="The price of a row inside the band. Unset, 1.")
    tolerance: Tolerance = 1e-4

    def resolve(self, dataset: DatasetDescription) -> Self:
        scale = "standard" if dataset.table else "none"
        return super(SoftMargin, self.filled(c=1.0, scale=scale)).resolve(dataset)

    def solve(self, points: Points, signs: Vector, weights: Vector, budget: solver.Budget) -> solver.MarginFit:
        assert self.c is not None
        return solver.soft_margin(points, signs, self.c, weights, tolerance=self.tolerance, budget=budget)


class HardMargin(Classifier):
    """The widest empty band between the classes, or the rows that prove that there is none."""

    method: Literal["hard_margin"]
    tolerance: Tolerance = 1e-4

    def solve(self, points: Points, signs: Vector, weights: Vector, budget: solver.Budget) -> solver.MarginFit:
        return solver.hard_margin(points, signs, weights=weights, tolerance=self.tolerance, budget=budget)
