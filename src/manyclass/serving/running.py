"""Opening the port, and running one worker or several on it until a signal stops them."""

import contextlib
import ipaddress
import socket
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from manyclass.serving.app import Service, log
from manyclass.serving.settings import TOKEN_VARIABLE, Settings
from manyclass.utils.errors import InputError, collecting_warnings, quoted

_LAST_SECONDS = 25  # for requests in flight; Kubernetes kills after 30
_QUIET_SECONDS = 60  # that a worker may be silent, as while it loads an encoder


def listening_socket(host: str, port: int, has_token: bool) -> socket.socket:
    """Open the port. Connections wait there until a worker is ready. Any address but loopback needs a token."""
    try:
        found = socket.getaddrinfo(host.strip("[]") or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda own: own[0] != socket.AF_INET)
        if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"Other machines can reach {quoted(host)}, so it needs a token. Set {TOKEN_VARIABLE} to a long secret."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(f"Cannot listen on {quoted(host)}, port {port}: {cause}. Check --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def configured(app: ASGIApp | Callable[[], ASGIApp], **options: Any) -> uvicorn.Config:  # noqa: ANN401 (Uvicorn's own)
    """Uvicorn's settings for an application. Its log of requests is off, since an address may hold anything."""
    return uvicorn.Config(
        app,
        interface="asgi3",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_LAST_SECONDS,
        timeout_worker_healthcheck=_QUIET_SECONDS,
        **options,
    )


def run_one(service: Service, listener: socket.socket) -> None:
    with contextlib.suppress(KeyboardInterrupt):  # once it has finished, Uvicorn raises the signal again
        uvicorn.Server(configured(service, workers=1)).run([listener])


def run_several(settings: Settings, listener: socket.socket, n_workers: int) -> None:
    """Run workers that each load the model, and replace any that dies."""
    with tempfile.TemporaryDirectory(prefix="manyclass-") as folder:
        make = partial(_worker, replace(settings, shared_folder=Path(folder)))
        Multiprocess(configured(make, factory=True, workers=n_workers), [listener]).run()


def _worker(settings: Settings) -> ASGIApp:
    try:
        with collecting_warnings():  # which the parent has shown
            return Service(settings)
    except (InputError, OSError) as error:
        log.error("A worker cannot start. %s", error)
        sys.exit(1)
