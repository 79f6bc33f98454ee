"""Running the API until it is told to stop."""

import logging
import signal
import socket

import uvicorn

from app.main import create_app
from app.services import Services
from app.settings import Settings

_log = logging.getLogger(__name__)


def serve(settings: Settings, listener: socket.socket) -> None:
    services = Services(settings)
    try:
        config = uvicorn.Config(
            create_app(services),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has stopped
            signal.signal(number, server.handle_exit)
        host, port = listener.getsockname()[:2]
        _log.info(
            "Listening on http://%s:%d, with data in %s", f"[{host}]" if ":" in host else host, port, settings.data_dir
        )
        server.run([listener])
    finally:
        services.close()
