"""A trained model in memory and at rest: everything that a prediction needs."""

from dataclasses import dataclass

import numpy as np

from app.datasets.layout import Layout
from app.schema import Label
from app.storage.bundles import Bundle
from app.training.preparation import Preparation
from solver.arrays import Index, Matrix, Points, Vector


def blob_key(result: str) -> str:
    return f"{result}.model"


@dataclass(frozen=True)
class Planes:
    coefficients: Matrix
    intercepts: Vector

    def decide(self, points: Points) -> tuple[Index, Vector]:
        scores = points @ self.coefficients[0] + self.intercepts[0]
        return (scores > 0).astype(np.int64), scores


@dataclass(frozen=True)
class Model:
    layout: Layout
    preparation: Preparation
    classes: list[Label]
    predictor: Planes

    def to_bundle(self) -> Bundle:
        arrays = {**self.preparation.describe(), **vars(self.predictor)}
        return Bundle(
            {"layout": self.layout.model_dump(), "classes": self.classes, "scale": arrays.pop("scale")}, arrays
        )

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Model":
        header, arrays = bundle.header, bundle.arrays
        preparation = Preparation(header["scale"], arrays.get("subtract"), arrays.get("divide"))
        predictor = Planes(arrays["coefficients"], arrays["intercepts"])
        return cls(Layout.model_validate(header["layout"]), preparation, header["classes"], predictor)
