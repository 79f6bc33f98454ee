"""Running the API until it is told to stop."""

import logging
import signal
import socket

import uvicorn

from app.main import create_app
from app.services import Services
from app.settings import Settings

_log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, services: Services) -> None:
        super().__init__(config)
        self._services = services

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.changes.closing = True
        await super().shutdown(sockets)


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
        server = _Server(config, services)
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has stopped
            signal.signal(number, server.handle_exit)
        host, port = listener.getsockname()[:2]
        _log.info(
            "Listening on http://%s:%d, with data in %s", f"[{host}]" if ":" in host else host, port, settings.data_dir
        )
        server.run([listener])
    finally:
        services.close()
