"""Why a point got its label: how far it is from the deciding plane, and what weighed most on that plane's score."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from app.datasets.dataset import Places
from app.errors import Invalid
from app.models.model import Model
from app.reports.planes import smallest
from app.schema import Json, Label
from solver import Rbf
from solver.arrays import Index, Matrix, Points, Vector, as_dense
from solver.classifier import Classifier, Contest
from solver.lanes import padded_lines
from solver.multiclass import contests

if TYPE_CHECKING:
    from app.training.methods.base import Prepared

_MOST_ROWS = 10_000


def reasons_of(data: "Prepared", planes: list[Contest]) -> Json:
    """What a model must keep in order to explain itself."""
    assert data.dataset.labels is not None
    if planes[0].fit.coefficients is not None:
        return {
            "mean": data.weights @ data.points / data.weights.sum() if isinstance(data.points, np.ndarray) else None
        }
    rows, ids = np.unique(np.concatenate([plane.support for plane in planes])), data.dataset.places.ids
    norms = np.array([2 / (plane.fit.width or np.inf) for plane in planes])
    codes = data.dataset.labels.codes[rows]
    return {"norms": norms, "support_rows": rows, "support_codes": codes, "support_ids": ids and ids.take(rows)}


def _row(points: Points, row: int) -> tuple[Index, Vector]:
    """A row's features and their values; of a sparse row, only those that it has."""
    if isinstance(points, np.ndarray):
        return np.arange(points.shape[1]), points[row]
    own = slice(*points.indptr[row : row + 2])
    return points.indices[own], points.data[own]


def _features(model: Model, normal: Vector, prepared: Points, filled: Points, row: int, count: int) -> Json:
    """A dense feature counts by how far it is from its training mean, so that a column's offset does not count."""
    if (mean := model.reasons["mean"]) is None:
        (features, values), sent = _row(prepared, row), _row(filled, row)[1]
        shares = normal[features] * values
    else:
        values, sent = (
            points[row] if isinstance(points, np.ndarray) else as_dense(points[row : row + 1])[0]
            for points in (prepared, filled)
        )
        features, shares = np.arange(len(mean)), normal * (values - mean)
    candidates = shares.nonzero()[0]
    heaviest = candidates[smallest(-np.abs(shares[candidates]), count)]
    parts = zip(*(part[heaviest].tolist() for part in (features, sent, shares)), strict=True)
    name = model.layout.feature_name
    return {"features": [{"name": name(at), "value": value, "contribution": share} for at, value, share in parts]}


def _support_rows(model: Model, classifier: Classifier, factors: Vector, point: Points, count: int) -> Json:
    used, (support, query), reasons = np.flatnonzero(factors), classifier.kernel_sides(point), model.reasons
    values = padded_lines(len(used), 1, np.float64)
    support.fill(used, query, np.arange(len(used)), values)
    shares, places = factors[used] * (values[:, 0] + isinstance(classifier.kernel, Rbf)), Places(reasons["support_ids"])
    rows = []
    for at in smallest(-np.abs(shares), count).tolist():
        label, row = model.classes[reasons["support_codes"][used[at]]], reasons["support_rows"][used[at]]
        rows.append(places.of(used[at]) | {"row": row, "label": label, "contribution": shares[at]})
    return {"support_rows": rows}


def _deciding(classifier: Classifier, sides: Matrix, points: Points, codes: Index) -> list[Vector]:
    """Each row's deciding plane, the side of it that is its label's, and its score towards that side."""
    parts, start = [], 0
    for scores in classifier.in_batches(points):
        rows = np.arange(scores.shape[1])
        own, start = codes[start + rows], start + len(rows)
        senses = (sides[:, :1] == own) - 1.0 * (sides[:, 1:] == own)
        planes = np.where(senses != 0, senses * scores, np.inf).argmin(axis=0)
        parts.append([planes, senses[planes, rows], (senses * scores)[planes, rows]])
    return list(np.hstack(parts))


def explain(model: Model, points: Points, codes: Index, count: int) -> list[Json]:
    """The deciding plane is the label's against its nearest rival or, one against the rest, the label's own."""
    classifier = model.predictor
    if not isinstance(classifier, Classifier):
        raise Invalid("explain is for classifiers. A grouping gives the group of the nearest centre, leader or row.")
    if len(codes) > _MOST_ROWS:
        raise Invalid(f"explain takes up to {_MOST_ROWS:,} rows at a time, not {len(codes):,}.")
    prepared = model.preparation.apply(points)
    filled = replace(model.preparation, scale="none", subtract=None, divide=None).apply(points)
    sides = np.array(contests(classifier.classes, classifier.strategy), float)
    by_plane = classifier.factors if classifier.kernel is None else classifier.factors.T.tocsr()
    planes, senses, margins = _deciding(classifier, sides, prepared, codes)

    @lru_cache(1)
    def facing(plane: int, sense: float) -> tuple[Vector, float, Label | None]:
        """The plane's factors, turned towards the label; its norm; and the class on its other side."""
        factors, rival = sense * as_dense(by_plane[plane : plane + 1])[0], sides[plane, int(sense > 0)]
        norm = np.linalg.norm(factors) if classifier.kernel is None else model.reasons["norms"][plane]
        return factors, float(norm), None if np.isnan(rival) else model.classes[int(rival)]

    explanations: list[Json] = [{}] * len(codes)
    for row in np.lexsort((senses, planes)).tolist():  # so that each plane is prepared once
        factors, norm, against = facing(int(planes[row]), float(senses[row]))
        if classifier.kernel is None:
            why = _features(model, factors, prepared, filled, row, count)
        else:
            why = _support_rows(model, classifier, factors, prepared[row : row + 1], count)
        explanations[row] = {"against": against, "distance": margins[row] / norm if norm else None} | why
    return explanations
