"""What the methods that learn from labels share."""

from abc import abstractmethod
from collections import Counter
from functools import partial
from typing import Self

import numpy as np
from pydantic import Field

from app.datasets.dataset import Dataset
from app.datasets.labels import UNLABELLED
from app.datasets.schemas import DatasetDescription
from app.errors import Invalid, listed
from app.models.model import Model, describe_kernel
from app.reports.classifiers import classifier_report, plane_certificates, row_columns
from app.reports.planes import ZONES
from app.schema import Json
from app.training.methods.base import Method, Prepared, Run, Trained
from solver import MarginFit
from solver.arrays import Index, Points, Vector
from solver.classifier import Classifier, Contest, train_planes
from solver.kernels.functions import Kernel
from solver.multiclass import Strategy, prefers_pairs

_MOST_PAIRED_CLASSES = 300
# The job's outcome is the first of these that any plane has.
_OUTCOMES = ("not_separable", "no_portrait", "stopped", "optimal", "separated")


class Supervised(Method):
    multiclass: Strategy | None = Field(None, description="Unset, chosen from the method and the data's shape.")

    def resolve(self, dataset: DatasetDescription) -> Self:
        classes = len(dataset.classes)
        if classes == 0:
            likely = f" Likely columns: {listed(dataset.likely_labels)}." if dataset.likely_labels else ""
            raise Invalid(f'The dataset has no labels. Send "labels", or name their column with ?label=.{likely}')
        if dataset.weightless_classes:
            raise Invalid(f"weights: every row of the class {listed(dataset.weightless_classes)} has weight 0.")
        if classes == 1:
            raise Invalid(f"labels: every row is {listed([dataset.classes[0].label])}, but two classes are needed.")
        if classes > max(20, dataset.rows / 2):
            raise Invalid(f"labels: {classes:,} classes in {dataset.rows:,} rows look like measurements or ids.")
        if self.multiclass == "one_vs_one" and classes > _MOST_PAIRED_CLASSES:
            raise Invalid(f"one_vs_one takes up to {_MOST_PAIRED_CLASSES} classes, not {classes:,}. Use one_vs_rest.")
        paired = classes == 2 or (classes <= _MOST_PAIRED_CLASSES and self.prefers_pairs(dataset))
        return super().resolve(dataset).filled(multiclass="one_vs_one" if paired else "one_vs_rest")

    def prefers_pairs(self, dataset: DatasetDescription) -> bool:
        return prefers_pairs(dataset.rows, dataset.features, len(dataset.classes), dataset.sparse)

    def row_weights(self, dataset: Dataset) -> Vector:
        assert dataset.labels is not None
        return np.where(dataset.labels.codes == UNLABELLED, 0.0, super().row_weights(dataset))

    def settle(self, data: Prepared) -> Self:
        """Fill in the defaults that depend on the prepared points."""
        return self

    @property
    def solver_kernel(self) -> Kernel | None:
        return None

    def class_factors(self, data: Prepared) -> Vector | None:
        """What each class's weights are multiplied by."""
        return None

    def terms(self, data: Prepared) -> Json:
        """What a checker must know of the problem, beyond the points."""
        return {"c": None, "kernel": describe_kernel(self.solver_kernel), "class_weights": None}

    @abstractmethod
    def solve(self, run: Run, points: Points, signs: Vector, weights: Vector) -> MarginFit: ...

    def planes(self, data: Prepared, codes: Index, classes: int, run: Run) -> list[Contest]:
        assert self.multiclass is not None
        factors, planes = self.class_factors(data), list[Contest]()
        weights = data.weights if factors is None else data.weights * factors[codes]
        count = classes if classes > 2 and self.multiclass == "one_vs_rest" else classes * (classes - 1) // 2
        run.stage.update(planes_done=0, planes=count)
        for plane in train_planes(data.points, codes, weights, classes, self.multiclass, partial(self.solve, run)):
            planes.append(plane)
            run.stage["planes_done"] = len(planes)
            run.budget.report(lambda: planes[-1].fit.bounds)
        return planes

    def train(self, data: Prepared, run: Run) -> Trained:
        request, labels = self.settle(data), data.dataset.labels
        assert labels is not None
        assert request.multiclass is not None
        planes = request.planes(data, labels.codes.astype(np.int64), len(labels.classes), run)
        outcomes = Counter(plane.fit.outcome.value for plane in planes)
        outcome, classifier, model = next(filter(outcomes.__contains__, _OUTCOMES)), None, None
        if all(plane.fit.intercept is not None for plane in planes):
            classifier = Classifier.of(
                planes, data.points, len(labels.classes), request.multiclass, request.solver_kernel
            )
            model = Model(data.dataset.layout, data.preparation, labels.classes, classifier)
        rows = row_columns(data, planes, classifier)
        report = classifier_report(data, planes, rows, request.model_dump(), outcome, run.budget.ran_out)
        certificate = request.terms(data) | {"planes": plane_certificates(labels.classes, planes)}
        meanings = {"label": labels.classes, "prediction": labels.classes, "zone": ZONES}
        return Trained(request, outcome, model, report, certificate, rows, meanings)
