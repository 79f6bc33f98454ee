"""Why a point got its label: how far it is from the deciding plane, and what weighed most on that plane's score."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from app.datasets.dataset import Places
from app.errors import Invalid
from app.models.model import Model
from app.reports.planes import smallest
from app.schema import Json
from solver import Rbf
from solver.arrays import Index, Points, Vector, as_dense
from solver.classifier import Classifier, Contest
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


def _features(model: Model, normal: Vector, point: Points, sent: Points, count: int) -> Json:
    """A dense feature counts by how far it is from its training mean, so that a column's offset does not count."""
    values, mean = as_dense(point)[0], model.reasons["mean"]
    shares = normal * (values if mean is None else values - mean)
    values = as_dense(replace(model.preparation, scale="none", subtract=None, divide=None).apply(sent))[0]
    candidates = np.flatnonzero(shares)
    heaviest = candidates[smallest(-np.abs(shares[candidates]), count)].tolist()
    return {
        "features": [
            {"name": model.layout.feature_name(at), "value": values[at], "contribution": shares[at]} for at in heaviest
        ]
    }


def _support_rows(model: Model, classifier: Classifier, factors: Vector, point: Points, count: int) -> Json:
    used, (support, query), reasons = np.flatnonzero(factors), classifier.kernel_rows(point), model.reasons
    values = np.zeros((len(used), 1))
    support.fill(used, query, np.arange(len(used)), values)
    shares, places = factors[used] * (values[:, 0] + isinstance(classifier.kernel, Rbf)), Places(reasons["support_ids"])
    rows = []
    for at in smallest(-np.abs(shares), count).tolist():
        label, row = model.classes[reasons["support_codes"][used[at]]], reasons["support_rows"][used[at]]
        rows.append(places.of(used[at]) | {"row": row, "label": label, "contribution": shares[at]})
    return {"support_rows": rows}


def explain(model: Model, points: Points, codes: Index, count: int) -> list[Json]:
    """The deciding plane is the label's against its nearest rival or, one against the rest, the label's own."""
    classifier = model.predictor
    if not isinstance(classifier, Classifier):
        raise Invalid("explain is for classifiers. A grouping gives the group of the nearest centre, leader or row.")
    if len(codes) > _MOST_ROWS:
        raise Invalid(f"explain takes up to {_MOST_ROWS:,} rows at a time, not {len(codes):,}.")
    prepared, sides = (
        model.preparation.apply(points),
        np.array(contests(classifier.classes, classifier.strategy), float),
    )
    by_plane = classifier.factors if classifier.kernel is None else classifier.factors.T.tocsr()
    explanations = []
    for row, code in enumerate(codes.tolist()):
        point = prepared[row : row + 1]
        own, senses = classifier.plane_scores(point)[:, 0], (sides[:, 0] == code) - 1.0 * (sides[:, 1] == code)
        plane = int(np.where(senses != 0, senses * own, np.inf).argmin())
        factors, rival = senses[plane] * as_dense(by_plane[plane : plane + 1])[0], sides[plane, int(senses[plane] > 0)]
        if classifier.kernel is None:
            norm, why = float(np.linalg.norm(factors)), _features(model, factors, point, points[row : row + 1], count)
        else:
            norm, why = model.reasons["norms"][plane], _support_rows(model, classifier, factors, point, count)
        against = None if np.isnan(rival) else model.classes[int(rival)]
        explanations.append({"against": against, "distance": senses[plane] * own[plane] / norm if norm else None} | why)
    return explanations
