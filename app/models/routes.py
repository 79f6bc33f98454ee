"""/v1/models"""

from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from app.errors import NotFound
from app.models.catalogue import present
from app.models.schemas import ModelDescription
from app.schema import Name
from app.services import Service
from app.storage import tables
from app.web import routing
from app.web.paging import Page, Paging, newest
from app.web.problems import problems

router = routing.router("models")

Ref = Annotated[str, Path(description="A model's id, `name` (its newest version that was not stopped) or `name:3`.")]


class ModelFilter(Paging):
    name: Name | None = Field(None, description="Only the versions of this name.")


@router.get("/models")
def list_models(wanted: Annotated[ModelFilter, Query()], services: Service) -> Page[ModelDescription]:
    """Models, newest first."""
    return newest(services.database, tables.models, wanted, present, name=wanted.name)


@router.get("/models/{ref}", responses=problems(NotFound))
def get_model(ref: Ref, services: Service) -> ModelDescription:
    """What a model is, and how it was trained."""
    return present(services.catalogue.resolve(ref))


@router.delete("/models/{ref}", status_code=204, responses=problems(NotFound))
def delete_model(ref: Ref, services: Service) -> None:
    """Delete one model, given by its id or as `name:3`. Its job keeps its report."""
    services.catalogue.delete(ref)
