"""The ASGI application."""

from functools import cache, partial

from fastapi import FastAPI
from starlette.types import ASGIApp

from app import __version__, health
from app.datasets import routes as datasets
from app.export import routes as export
from app.jobs import routes as jobs
from app.judging import routes as judging
from app.models import routes as models
from app.pages import routes as pages
from app.predictions import routes as predictions
from app.protocol import routes as protocol
from app.reports import routes as reports
from app.services import Services
from app.shortcut import Shortcut
from app.web.problems import handle_errors
from app.web.security import Guard
from app.web.specification import specification
from app.web.watching import Watch


def create_api(*, whole: bool = True) -> FastAPI:
    """The routes alone, which is enough for the specification. A worker has only health and metrics."""
    app = FastAPI(
        title="maxmargin",
        version=__version__,
        summary="Maximum-margin classifiers with certificates that a client can check.",
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    for feature in (predictions, datasets, jobs, models, reports, judging, pages, export, protocol) if whole else ():
        app.include_router(feature.router)
    app.include_router(health.router)
    if whole:
        pages.add_static_pages(app)
    handle_errors(app)
    app.openapi = cache(partial(specification, app))  # type: ignore[method-assign]
    return app


def create_app(services: Services, *, api: bool) -> ASGIApp:
    app = create_api(whole=api)
    app.state.services = services
    return Watch(Guard(Shortcut(app, services) if api else app, services.settings))
