"""/v2. The protocol has its own specification, so these routes are left out of ours."""

import asyncio
from functools import partial

from fastapi import APIRouter, Request, Response

from app import __version__
from app.errors import Unreadable
from app.health import get_readiness
from app.predictions.answer import load_model
from app.predictions.routes import with_model
from app.protocol.tensors import infer, output_shapes
from app.schema import Json
from app.services import Service, Services
from app.web.bodies import SMALL

router = APIRouter(prefix="/v2", include_in_schema=False)
_HEADER_SIZE = "Inference-Header-Content-Length"
_BINARY_IN_MEMORY = 2**23  # it needs no parsing


def _ref(name: str, version: str | None) -> str:
    return name if version is None or version == name else f"{name}:{version}"


@router.get("")
async def get_server_metadata() -> Json:
    return {"name": "maxmargin", "version": __version__, "extensions": ["binary_tensor_data"]}


@router.get("/health/live")
async def get_live() -> Json:
    return {"live": True}


@router.get("/health/ready")
def get_ready(services: Service) -> Json:
    get_readiness(services)
    return {"ready": True}


@router.get("/models/{name}/ready")
@router.get("/models/{name}/versions/{version}/ready")
async def get_model_ready(name: str, services: Service, version: str | None = None) -> Json:
    await services.catalogue.recall(_ref(name, version))
    return {"name": name, "ready": True}


@router.get("/models/{name}")
@router.get("/models/{name}/versions/{version}")
async def get_model_metadata(name: str, services: Service, version: str | None = None) -> Json:
    row = await services.catalogue.recall(_ref(name, version))
    model = await asyncio.to_thread(load_model, services.workspace, row["id"])
    versions = await asyncio.to_thread(services.catalogue.versions, row["name"]) if row["name"] else [row["id"]]
    cells = any(column.kind == "category" for column in model.layout.inputs)
    datatype, width = ("BYTES", len(model.layout.inputs)) if cells else ("FP64", model.layout.features)
    return {
        "name": name,
        "versions": list(map(str, versions)),
        "platform": "maxmargin",
        "inputs": [{"name": "points", "datatype": datatype, "shape": [-1, width]}],
        "outputs": [
            {"name": output, "datatype": kind, "shape": shape} for output, (kind, shape) in output_shapes(model).items()
        ],
    }


async def respond(services: Services, name: str, version: str | None, request: Request) -> Response:
    """Inference, which `app.shortcut` routes here."""
    given = request.headers.get(_HEADER_SIZE)
    if given is not None and not (given.isascii() and given.isdecimal() and len(given) < 12):
        raise Unreadable(f"{_HEADER_SIZE} must be a whole number.")
    header_size = None if given is None else int(given)
    raw = header_size is not None and header_size < 2**12
    async with services.spool.receive(request, _BINARY_IN_MEMORY if raw else SMALL) as body:
        head = body.head(2**12)
        plain = body.small and head.startswith(b"{")
        values = (
            body.size // 4
            if plain and raw and b'"BYTES"' not in head
            else body.size // 2
            if plain and body.size < 2**17
            else None
        )
        _, (answer, tensors) = await with_model(
            services, _ref(name, version), body, partial(infer, name, header_size), values
        )
    if not tensors:
        return Response(answer, media_type="application/json")
    return Response(answer + tensors, headers={_HEADER_SIZE: str(len(answer))}, media_type="application/octet-stream")
