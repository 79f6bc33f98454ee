"""/v1/models/{ref}/predict"""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from app.datasets.readers.documents import is_json
from app.datasets.schemas import NewPoints
from app.errors import NotFound, TooLarge, Unreadable
from app.models.model import Model, blob_key
from app.models.routes import Ref
from app.predictions.answer import answer
from app.predictions.schemas import Predictions, PredictOptions
from app.services import Service
from app.web import routing
from app.web.problems import problems
from app.web.responses import JsonResponse
from app.web.specification import takes

router = routing.router("predictions")


@router.post(
    "/models/{ref}/predict",
    response_model=Predictions,
    responses=problems(Unreadable, NotFound, TooLarge),
    openapi_extra=takes(NewPoints, files=True),
)
async def predict(
    ref: Ref, request: Request, options: Annotated[PredictOptions, Query()], services: Service
) -> Response:
    """Label each point and give its score. Points come as JSON, or as any file that datasets take."""
    row = await services.catalogue.recall(ref)
    async with services.spool.receive(request) as body:
        about = {"model": row["id"], "version": row["version"]}
        work = partial(answer, services.workspace, row["result"], about, body, options)
        # Handing a small request to a thread would take longer than answering it.
        model: Model | None = services.workspace.cached(blob_key(row["result"]))
        at_once = (
            model is not None and options.explain == "false" and is_json(body) and model.answers_at_once(body.size)
        )
        return JsonResponse(work() if at_once else await services.work_on(body, work))
