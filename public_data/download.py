"""Getting one file from its origin, or from a mirror."""

from http.client import HTTPException, IncompleteRead
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from public_data.errors import FetchError

_SILENT_SECONDS = 60


def address(source: str, mirror: str | None) -> str:
    """A source is a host and a path. A mirror has both in its own path."""
    return f"{mirror.rstrip('/')}/{source}" if mirror else f"https://{source}"


def download(url: str) -> bytes:
    try:
        with urlopen(url, timeout=_SILENT_SECONDS) as response:
            return response.read()
    except HTTPError as error:
        error.close()
        raise FetchError(
            f"{url} answered {error.code} {error.reason}. Try again later or, if the file has gone, "
            "name a server that has a copy with --mirror."
        ) from error
    except IncompleteRead as error:
        raise FetchError(f"The download of {url} was cut short. Run the command again.") from error
    except (OSError, HTTPException, ValueError) as error:
        reason = error.reason if isinstance(error, URLError) else error
        raise FetchError(f"Cannot download {url}: {reason}. Check the address and the network.") from error
