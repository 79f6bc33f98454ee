"""/v1/models/{ref}/predict"""

import re
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from app.datasets.readers.documents import is_json
from app.datasets.readers.splicing import with_points
from app.datasets.schemas import NewPoints
from app.errors import NotFound, TooLarge, Unreadable
from app.models.routes import Ref
from app.predictions.answer import answer
from app.predictions.dispatch import IN_MEMORY, PARSED_AT_ONCE, scan_ahead, with_model
from app.predictions.schemas import Predictions, PredictOptions
from app.services import Service, Services
from app.web import routing
from app.web.bodies import Body
from app.web.headers import header
from app.web.problems import problems
from app.web.responses import TABLE_TYPES, table_format
from app.web.specification import gives, takes

router = routing.router("predictions")
_NPY = re.compile(rb"(?s)\x93NUMPY\x01...\{'descr': '[<|][biuf]([1248])'")


def _values_in(body: Body) -> int | None:
    """A bound on the numbers in a body that is quick to read."""
    if (npy := _NPY.match(body.head(64))) and body.in_memory:
        return body.size // int(npy[1])
    return body.size // 2 if body.size <= PARSED_AT_ONCE and is_json(body) else None


async def respond(services: Services, ref: str, request: Request, options: PredictOptions) -> Response:
    format = table_format(header(request, b"accept") or "")
    async with services.spool.receive(request, IN_MEMORY) as body:
        spliced = None if options.encoding else await scan_ahead(body, with_points)
        sent, values = spliced or (body, _values_in(body))
        quick = format is None and options.explain == "false"
        about, content = await with_model(
            services, ref, body, partial(answer, options, format, sent), values if quick else None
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
