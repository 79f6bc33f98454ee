"""The commands that run the service. Heavy imports wait until the settings are known to be sound."""

import argparse
import ipaddress
import json
import logging
import multiprocessing
import multiprocessing.forkserver
import os
import secrets
import socket
import sys
import tempfile
from typing import Any, NoReturn

from pydantic import ValidationError

from app.settings import Settings, variable

_NEEDS_KEYS = """maxmargin will not listen on {host} without a key, since anyone who can reach it could use it.
Make a key, and start again:

    export MAXMARGIN_API_KEYS=$(maxmargin key)

Clients then send the header 'Authorization: Bearer KEY'."""


def _add_settings(parser: argparse.ArgumentParser) -> None:
    for name, field in Settings.model_fields.items():
        parser.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=field.description)


def _settings(arguments: argparse.Namespace) -> Settings:
    try:
        return Settings(**{name: value for name, value in vars(arguments).items() if name in Settings.model_fields})
    except ValidationError as error:
        sys.exit("\n".join(f"{variable(str(fault['loc'][0]))}: {fault['msg']}" for fault in error.errors()))


def _listen(settings: Settings) -> socket.socket:
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, *_, address = min(found)  # IPv4, where the name has both
        if not settings.api_keys and not ipaddress.ip_address(address[0]).is_loopback:
            sys.exit(_NEEDS_KEYS.format(host=settings.host))
        return socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        sys.exit(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Change --host or --port.")


def _prepare_process(settings: Settings) -> None:
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.data_dir).close()
    except OSError as error:
        sys.exit(f"Cannot use {settings.data_dir} for data: {error.strerror}. Change --data-dir.")
    # BLAS rounds differently on different numbers of threads, and its threads would fight the other slots'.
    for library in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[library] = "1"
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("app").setLevel(logging.INFO)
    if sys.platform == "linux":  # started now, the fork server does its imports while we do ours
        multiprocessing.set_forkserver_preload(["app.services"])
        multiprocessing.forkserver.ensure_running()


def _leave() -> NoReturn:
    """Threads that hold interrupted jobs never end, so that the queue keeps those jobs."""
    logging.shutdown()
    os._exit(0)


def _serve(arguments: argparse.Namespace) -> None:
    settings = _settings(arguments)
    listener = _listen(settings)
    _prepare_process(settings)
    from app.server import serve

    serve(settings, listener)
    _leave()


def _print_specification(_: argparse.Namespace) -> None:
    from app.main import create_api

    print(json.dumps(create_api().openapi(), indent=2))


def add_commands(commands: Any) -> None:
    serve = commands.add_parser("serve", help="run the service", epilog="Each flag is also a MAXMARGIN_* variable.")
    _add_settings(serve)
    serve.set_defaults(run=_serve)
    commands.add_parser("key", help="print a new API key").set_defaults(run=lambda _: print(secrets.token_hex(24)))
    commands.add_parser("openapi", help="print the API's specification").set_defaults(run=_print_specification)
