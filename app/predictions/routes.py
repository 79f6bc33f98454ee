"""/v1/models/{ref}/predict, and the way that every prediction takes."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Query, Request, Response

from app.datasets.readers.documents import is_json
from app.datasets.schemas import NewPoints
from app.errors import Gone, NotFound, TooLarge, Unreadable
from app.models.model import Model, blob_key
from app.models.routes import Ref
from app.predictions.answer import answer
from app.predictions.schemas import Predictions, PredictOptions
from app.schema import Json
from app.services import Service, Services
from app.web import routing
from app.web.bodies import Body
from app.web.problems import problems
from app.web.responses import TABLE_TYPES, table_format
from app.web.specification import gives, takes
from app.workspace import Workspace

Result = TypeVar("Result")
router = routing.router("predictions")


async def with_model(
    services: Services, ref: str, body: Body, work: Callable[[Workspace, Json, Body], Result], values: int | None
) -> tuple[Json, Result]:
    """Run `work` wherever is quickest without stalling the loop.

    `values` bounds the numbers in a body that is quick to read, and is None for any other.
    """

    async def attempt() -> tuple[Json, Result]:
        row = await services.catalogue.recall(ref)
        about = {"model": row["id"], "version": row["version"]}
        model: Model | None = services.workspace.cached(blob_key(row["id"]))
        # Handing a small request to a thread would take longer than answering it.
        if model is not None and values is not None and model.answers_at_once(values):
            return about, work(services.workspace, about, body)
        return about, await services.work_on(body, partial(work, services.workspace, about, body))

    try:
        return await attempt()
    except Gone:  # another process has just moved the alias, and deleted its old version
        services.catalogue.forget()
        return await attempt()


async def respond(services: Services, ref: str, request: Request, options: PredictOptions) -> Response:
    format = table_format(request.headers.get("accept", ""))
    async with services.spool.receive(request) as body:
        quick = body.size <= 2**17 and format is None and options.explain == "false" and is_json(body)
        about, content = await with_model(
            services, ref, body, partial(answer, options, format), body.size // 2 if quick else None
        )
    if format is None:
        return Response(content, media_type="application/json")
    headers = {"Model-Id": about["model"], "Model-Version": str(about["version"] or "")}
    return Response(content, headers=headers, media_type=TABLE_TYPES[format])


@router.post(
    "/models/{ref}/predict",
    response_model=Predictions,
    responses=gives(*TABLE_TYPES.values()) | problems(Unreadable, NotFound, TooLarge),
    openapi_extra=takes(NewPoints, files=True),
)
async def predict(
    ref: Ref, request: Request, options: Annotated[PredictOptions, Query()], services: Service
) -> Response:
    """Label each point and give its score. Points come as JSON, or as any file that datasets take.

    `Accept` chooses JSON, CSV, Arrow or Parquet. A table names its model in the headers Model-Id and Model-Version.
    """
    return await respond(services, ref, request, options)
