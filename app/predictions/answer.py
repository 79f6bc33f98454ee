"""From a body to the JSON of its predictions."""

from itertools import chain

import numpy as np

from app.datasets.matching import in_layout
from app.datasets.options import with_fields
from app.datasets.readers import read
from app.datasets.readers.unwrapping import Unwrapper
from app.datasets.schemas import FileOptions, ReadOptions
from app.datasets.sources import Reading
from app.models.model import Model, blob_key
from app.predictions.reasons import explain
from app.predictions.schemas import PredictOptions
from app.schema import Json
from app.web.bodies import Body
from app.web.responses import to_json
from app.workspace import Workspace
from solver.arrays import Matrix
from solver.calibration import probabilities

_NO_OPTIONS = ReadOptions()


def load_model(workspace: Workspace, result: str) -> Model:
    return workspace.load(blob_key(result), Model.from_bundle)


def _ranked(model: Model, scores: Matrix, count: int) -> list[list[Json]]:
    figures = {"score": np.column_stack([-scores, scores]) if scores.ndim == 1 else scores}
    figures |= {} if model.calibration is None else {"probability": probabilities(scores)}
    best = np.argsort(-figures["score"], axis=1, kind="stable")[:, :count]
    ranked: list[list[Json]] = [[{"label": model.classes[code]} for code in codes] for codes in best.tolist()]
    for name, values in figures.items():
        for entry, value in zip(
            chain.from_iterable(ranked), np.take_along_axis(values, best, 1).ravel().tolist(), strict=True
        ):
            entry[name] = value
    return ranked


def answer(workspace: Workspace, result: str, about: Json, body: Body, options: PredictOptions) -> bytes:
    model = load_model(workspace, result)
    with Unwrapper(workspace.settings) as unwrapper:
        file, fields = unwrapper.form(body)
        options = with_fields(options, fields)
        given = {name: getattr(options, name) for name in options.model_fields_set & FileOptions.model_fields.keys()}
        reading = Reading(ReadOptions(**given) if given else _NO_OPTIONS, workspace.settings, model.layout)
        new = in_layout(read(file, reading, unwrapper), reading)
    places, (codes, scores) = new.places, model.decide(new.points)
    model.has_answered = True
    content = about | {"classes": model.classes, "labels": [model.classes[code] for code in codes.tolist()]}
    if options.scores and scores is not None:
        content["scores"] = np.ascontiguousarray(scores)
    if model.calibration is not None and scores is not None:
        content["probabilities"] = probabilities(scores)
    if count := {"true": 5, "false": 0}.get(str(options.explain), options.explain):
        content["explanations"] = explain(model, new.points, codes, int(count))
    if options.top and scores is not None:
        content["top"] = _ranked(model, scores, options.top)
    if places.ids is not None:
        content["ids"] = places.ids.to_pylist()
    if places.lines is not None and places.lines[-1] - places.lines[0] >= len(codes):
        content["lines"] = places.lines
    counts = new.counts | {"filled_cells": model.preparation.count_missing(new.points)}
    return to_json(content | {name: count for name, count in counts.items() if count})
