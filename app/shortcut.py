"""Prediction requests go round FastAPI's routing and dependencies, which would cost more than the prediction."""

import re
from functools import lru_cache
from types import SimpleNamespace

from fastapi import Request
from pydantic import ValidationError
from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from app.predictions import routes as predictions
from app.predictions.schemas import PredictOptions
from app.protocol import routes as protocol
from app.services import Services
from app.web.problems import error_response

_PATH = re.compile(r"/v1/models/([^/]+)/predict|/v2/models/([^/]+)(?:/versions/([^/]+))?/infer")
_ROUTES = SimpleNamespace(path="/v1/models/{ref}/predict"), SimpleNamespace(path="/v2/models/{name}/infer")


@lru_cache(64)
def _options(query: bytes) -> PredictOptions | None:
    """None for a query that is wrong, which is left to the route to refuse."""
    try:
        return PredictOptions.model_validate(dict(QueryParams(query)))
    except ValidationError:
        return None


class Shortcut:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = _PATH.fullmatch(scope["path"]) if scope["method"] == "POST" else None
        options = _options(scope["query_string"] if found[1] else b"") if found else None
        if found is None or options is None:
            await self._app(scope, receive, send)
            return
        request, (ref, name, version) = Request(scope, receive), found.groups()
        scope["route"] = _ROUTES[ref is None]
        try:
            if ref is None:
                response = await protocol.respond(self._services, name, version, request)
            else:
                response = await predictions.respond(self._services, ref, request, options)
        except Exception as error:
            response = await error_response(request, error)
        await response(scope, receive, send)
