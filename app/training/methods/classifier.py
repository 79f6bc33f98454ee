"""What the methods that learn from labels share."""

from abc import abstractmethod
from typing import Self

import numpy as np

from app.datasets.dataset import Dataset
from app.datasets.labels import UNLABELLED
from app.datasets.schemas import DatasetDescription
from app.errors import Invalid, listed
from app.models.model import Model, Planes
from app.reports.planes import ZONES, plane_report, zone_codes
from app.reports.wording import verdict
from app.schema import Json
from app.training.methods.base import Method, Prepared, Trained
from solver import Budget, MarginFit
from solver.arrays import Points, Vector
from solver.rows import Rows


class Classifier(Method):
    def resolve(self, dataset: DatasetDescription) -> Self:
        if not dataset.classes:
            likely = f" Likely columns: {listed(dataset.likely_labels)}." if dataset.likely_labels else ""
            raise Invalid(f'The dataset has no labels. Send "labels", or name their column with ?label=.{likely}')
        if dataset.weightless_classes:
            raise Invalid(f"weights: every row of the class {listed(list(dataset.weightless_classes))} has weight 0.")
        if len(dataset.classes) != 2:
            classes = listed([entry.label for entry in dataset.classes])
            raise Invalid(
                f"labels: {self.method} needs two classes, but the dataset has {len(dataset.classes)}: {classes}."
            )
        return super().resolve(dataset)

    def row_weights(self, dataset: Dataset) -> Vector:
        assert dataset.labels is not None
        return np.where(dataset.labels.codes == UNLABELLED, 0.0, super().row_weights(dataset))

    @abstractmethod
    def solve(self, points: Points, signs: Vector, weights: Vector, budget: Budget) -> MarginFit: ...

    def train(self, data: Prepared, budget: Budget) -> Trained:
        labels = data.dataset.labels
        assert labels is not None
        signs, used = np.where(labels.codes == 1, 1.0, -1.0), np.flatnonzero(data.weights)
        fit = self.solve(data.points, signs, data.weights, budget)
        out_of_time, model, scores = budget.spent, None, None
        nothing = np.full(len(signs), -1, dtype=np.int8)
        rows: Json = {
            "label": labels.codes,
            "prediction": nothing,
            "margin": np.full(len(signs), np.nan),
            "zone": nothing,
        }
        sides = {"positive": labels.classes[1], "negative": labels.classes[:1], "outcome": fit.outcome}
        proof: Json = sides | {"rows": fit.rows, "multipliers": fit.multipliers}
        if fit.coefficients is not None:
            proof |= {"coefficients": fit.coefficients, "intercept": fit.intercept}
            predictor = Planes(fit.coefficients[None], np.array([fit.intercept]))
            model = Model(data.dataset.layout, data.preparation, labels.classes, predictor)
            predictions, scores = predictor.decide(data.points)
            margins = np.where(labels.codes == UNLABELLED, np.nan, signs * scores)
            zones = np.where(data.weights > 0, zone_codes(margins, predictions != labels.codes), nothing)
            rows |= {"prediction": predictions.astype(np.int32), "margin": margins, "zone": zones}
            scores = scores[used]
        _, spread = Rows(data.points).weighted_moments(data.weights)
        plane = plane_report(data.dataset, sides, fit, used, signs[used], scores, spread)
        summary, advice = verdict(plane, len(used), out_of_time)
        certificate = {name: getattr(self, name, None) for name in ("c", "kernel", "class_weights")}
        meanings = {"label": labels.classes, "prediction": labels.classes, "zone": ZONES}
        report = {"summary": summary, "advice": advice, "planes": [plane]}
        return Trained(self, fit.outcome.value, model, report, certificate | {"planes": [proof]}, rows, meanings)
