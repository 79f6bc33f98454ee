"""/healthz and /readyz. Neither needs a key."""

from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter

from app.errors import Forbidden, Unavailable
from app.schema import Output
from app.services import Service
from app.storage import tables
from app.web.problems import problems

router = APIRouter(tags=["health"], responses=problems(Forbidden))


class Health(Output):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def get_health() -> Health:
    """The process is up."""
    return Health()


@router.get("/readyz", responses=problems(Unavailable))
def get_readiness(services: Service) -> Health:
    """The stores answer, and this process's slots, if it has any, are warm."""
    try:
        with services.database.reading() as connection:
            connection.execute(tables.workers.select().limit(1))
    except sa.exc.SQLAlchemyError:
        raise Unavailable("The database does not answer.") from None
    try:
        services.workspace.blobs.check()
    except OSError:
        raise Unavailable("The blob store does not answer.") from None
    services.helpers.mend()
    if not services.helpers.ready or (services.worker is not None and not services.worker.slots.ready):
        raise Unavailable("The slots are not warm yet. The first start compiles the solvers, which takes a while.")
    return Health()
