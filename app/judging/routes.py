"""/v1/models/{ref}/evaluate and /suspects"""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from app.datasets.schemas import FileOptions
from app.errors import Conflict, NotFound, TooLarge, Unreadable
from app.judging import evaluation
from app.judging.schemas import Evaluation, Figures, Suspects
from app.models.routes import Ref
from app.reports.routes import evidence_of
from app.services import Service
from app.web import routing
from app.web.problems import problems
from app.web.responses import JsonResponse
from app.web.specification import takes

router = routing.router("judging")


@router.post(
    "/models/{ref}/evaluate",
    responses=problems(Unreadable, NotFound, TooLarge),
    openapi_extra=takes(Evaluation, files=True),
)
async def evaluate(ref: Ref, request: Request, options: Annotated[FileOptions, Query()], services: Service) -> Figures:
    """A validation's figures, on another dataset or on a labelled file with the training file's columns."""
    result = (await services.catalogue.recall(ref))["id"]
    async with services.spool.receive(request) as body:
        return await services.heavy(partial(evaluation.evaluate, services.workspace, result, body, options))


@router.get("/models/{ref}/suspects", response_model=Suspects, responses=problems(NotFound, Conflict))
def get_suspects(ref: Ref, services: Service, limit: Annotated[int, Query(ge=1, le=10_000)] = 100) -> Response:
    """The training rows whose labels are most likely wrong, and identical points with different labels."""
    evidence = evidence_of(services, services.catalogue.resolve(ref)["id"])
    if "suspect_rows" not in evidence.extras:
        raise Conflict('Suspects come from validation. Train a classifier with "validate": true.')
    return JsonResponse({"items": evidence.suspects(limit)} | evidence.conflicts())
