"""Access control: a request needs the bearer token or, if none is set, a loopback name in its Host header."""

import functools
import hmac
import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException

from manyclass.serving.settings import TOKEN_VARIABLE


def check_access(headers: Iterable[tuple[bytes, bytes]], token: bytes) -> None:
    """Raise unless the request may be answered.

    The check of the Host header stops DNS rebinding, by which a web page could otherwise reach a local server.
    """
    wanted = b"authorization" if token else b"host"
    for name, value in headers:
        if name == wanted and (_bears(value, token) if token else _names_loopback(value)):
            return
    if token:
        raise HTTPException(
            401, "Give the server's token, as Authorization: Bearer TOKEN.", {"www-authenticate": "Bearer"}
        )
    raise HTTPException(421, f"Call the server as localhost. For any other name, start it with {TOKEN_VARIABLE} set.")


def _bears(header: bytes, token: bytes) -> bool:
    scheme, _, given = header.partition(b" ")
    return hmac.compare_digest(given.strip(), token) and scheme.lower() == b"bearer"


@functools.lru_cache(8)
def _names_loopback(host: bytes) -> bool:
    try:
        name = urlsplit(f"//{host.decode()}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
