"""/v1/models/{ref}/export"""

from functools import partial
from typing import IO, Literal

from fastapi import Response

from app.errors import NotFound
from app.export.description import write_json
from app.models.routes import Ref
from app.predictions.answer import load_model
from app.schema import Json
from app.services import Service
from app.web import routing
from app.web.problems import problems
from app.web.specification import gives
from app.workspace import Workspace

router = routing.router("models")


def _write(workspace: Workspace, id: str, format: str, file: IO[bytes]) -> None:
    if format == "json":
        write_json(load_model(workspace, id), file)
    else:
        from app.export.graph import write_onnx  # onnx is slow to import, and only this needs it

        write_onnx(load_model(workspace, id), file)


@router.get(
    "/models/{ref}/export", response_model=Json, responses=gives("application/octet-stream") | problems(NotFound)
)
async def export_model(ref: Ref, services: Service, format: Literal["json", "onnx"] = "json") -> Response:
    """The whole model, to predict with elsewhere: any model as JSON, or a classifier of numbers as ONNX."""
    id = (await services.catalogue.recall(ref))["id"]
    media_type = "application/json" if format == "json" else "application/octet-stream"
    return await services.download(partial(_write, services.workspace, id, format), f"{id}.{format}", media_type)
