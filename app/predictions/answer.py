"""From a body to the JSON of its predictions."""

import numpy as np

from app.datasets.assembly import in_layout
from app.datasets.readers import read
from app.datasets.schemas import ReadOptions
from app.models.model import Model, blob_key
from app.predictions.schemas import PredictOptions
from app.schema import Json
from app.web.bodies import Body
from app.web.responses import to_json
from app.workspace import Workspace
from solver.arrays import Matrix


def load_model(workspace: Workspace, result: str) -> Model:
    return workspace.load(blob_key(result), Model.from_bundle)


def _ranked(model: Model, scores: Matrix, count: int) -> list[list[Json]]:
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    best = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    return [
        [{"label": model.classes[code], "score": score} for code, score in zip(codes, values, strict=True)]
        for codes, values in zip(best.tolist(), np.take_along_axis(scores, best, 1).tolist(), strict=True)
    ]


def answer(workspace: Workspace, result: str, about: Json, body: Body, options: PredictOptions) -> bytes:
    model = load_model(workspace, result)
    source = read(body, ReadOptions(header=options.header), workspace.settings)
    points, places = in_layout(source, model.layout)
    workspace.settings.limit("max_rows", points.shape[0], "rows")
    codes, scores = model.decide(points)
    model.has_answered = True
    content = about | {"classes": model.classes, "labels": [model.classes[code] for code in codes.tolist()]}
    if options.scores and scores is not None:
        content["scores"] = np.ascontiguousarray(scores)
    if options.top and scores is not None:
        content["top"] = _ranked(model, scores, options.top)
    if places.ids is not None:
        content["ids"] = places.ids.to_pylist()
    return to_json(content)
