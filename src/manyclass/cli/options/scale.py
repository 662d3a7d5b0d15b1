"""The flags for data that outgrow one memory or one processor."""

import contextlib
import logging
import re
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from manyclass.utils.errors import InputError, quoted

if TYPE_CHECKING:
    from distributed import Client

Memory = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE", help="Limit peak memory, such as 1GB, by training a linear model or boosting from disk."
    ),
]
Device = Annotated[str | None, typer.Option(metavar="NAME", help="Use a GPU for dense rows, such as cuda.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on Dask: a scheduler, or local. DATA must be Parquet.")
]

is_ending_workers = threading.Event()  # which takes a few seconds, and must not be cut short

_SIZE = re.compile(r"\s*(\d{1,15}(?:[.,]\d{1,2}|\.\d{1,9})?)\s*(?:([kmgt])(i?)b?|b)\s*", re.IGNORECASE)


def size_in_bytes(size: str, flag: str) -> int:
    if not (match := _SIZE.fullmatch(size)) or not (count := float(match[1].replace(",", "."))):
        raise InputError(f"{flag} got {quoted(size)}. Give a size with its unit, such as 500MB or 1.5GB.")
    return max(1, int(count * (1024 if match[3] else 1000) ** " kmgt".index((match[2] or " ").lower())))


@contextlib.contextmanager
def client_of(cluster: str, threads: int | None = None) -> Iterator["Client"]:
    """Connect to the cluster, with Dask's logs silenced."""
    from manyclass.core.dask.cluster import connected

    for name in ("asyncio", "distributed"):  # they would log a traceback beside our message
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False
    with connected(cluster, threads) as client:
        try:
            yield client
        finally:
            is_ending_workers.set()
