"""The report on one plane. Its size does not depend on the data's."""

from dataclasses import asdict
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from app.datasets.dataset import Dataset
from app.reports.schemas import Feature, MarginRow, PlaneReport, Witness, WitnessRow, Zone, Zones
from app.schema import Json, Label
from solver import MarginFit, Outcome
from solver.arrays import Index, Vector

ZONES: list[Label] = list(get_args(Zone))
_EDGE = 1e-3
_SHOWN = 10
_WITNESS_SHOWN = 50


def zone_codes(margins: Vector, wrong: NDArray[np.bool_]) -> NDArray[np.int8]:
    codes = (margins <= 1 + _EDGE).astype(np.int8)
    codes += margins < 1 - _EDGE
    codes[wrong] = ZONES.index("misclassified")
    return codes


def smallest(values: Vector, count: int = _SHOWN) -> Index:
    """The places of the least values, least first."""
    places = np.argpartition(values, count)[:count] if len(values) > count else np.arange(len(values))
    return places[np.lexsort((places, values[places]))]


def _labelled(dataset: Dataset, row: int) -> Json:
    assert dataset.labels is not None
    return dataset.places.of(row) | {"label": dataset.labels.classes[dataset.labels.codes[row]]}


def _heaviest_features(dataset: Dataset, coefficients: Vector, spread: Vector) -> list[Feature]:
    influence = np.abs(coefficients) * spread
    return [
        Feature(name=dataset.layout.feature_name(at), index=at, coefficient=coefficients[at], influence=influence[at])
        for at in smallest(-influence).tolist()
        if influence[at] > 0
    ]


def plane_report(
    dataset: Dataset, sides: Json, fit: MarginFit, rows: Index, signs: Vector, scores: Vector | None, spread: Vector
) -> PlaneReport:
    """`rows` are those that the plane was trained on, with their `signs` and `scores`; `spread` is each feature's."""
    report = PlaneReport(**sides, **asdict(fit.bounds), width=fit.width, support_count=len(fit.rows))
    if fit.outcome is Outcome.NOT_SEPARABLE:
        heaviest = smallest(-fit.multipliers, _WITNESS_SHOWN)
        shown = [WitnessRow(**_labelled(dataset, fit.rows[at]), weight=fit.multipliers[at]) for at in heaviest]
        report.witness = Witness(count=len(fit.rows), rows=shown)
    if scores is None:
        return report
    margins = signs * scores

    def margin_row(at: int) -> MarginRow:
        distance = None if fit.width is None else margins[at] * fit.width / 2
        return MarginRow(**_labelled(dataset, rows[at]), margin=margins[at], distance=distance)

    counts = np.bincount(zone_codes(margins, (scores > 0) != (signs > 0)), minlength=len(ZONES))
    report.zones = Zones.model_validate(dict(zip(ZONES, counts.tolist(), strict=True)))
    report.training_errors = report.zones.misclassified
    report.nearest = [margin_row(at) for at in smallest(np.abs(margins))]
    report.violators = [margin_row(at) for at in smallest(margins) if margins[at] < 1 - _EDGE]
    if fit.outcome is Outcome.OPTIMAL:
        report.leave_one_out_bound = len(fit.rows) / len(rows)
    if fit.coefficients is not None:
        report.heaviest_features = _heaviest_features(dataset, fit.coefficients, spread)
    return report
