"""The routes of one worker, and its watch on the model's file. No row, nor any message that quotes one, is logged."""

import asyncio
import codecs
import contextlib
import logging
import traceback
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from time import perf_counter
from typing import Any

import orjson
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from manyclass.serving import openapi
from manyclass.serving.access import check_access
from manyclass.serving.metrics import Metrics
from manyclass.serving.served import ServedModel
from manyclass.serving.settings import MAX_BODY_BYTES, Settings
from manyclass.utils.blas import serial_blas
from manyclass.utils.errors import CellError, InputError, collect_warnings, collecting_warnings, in_bytes, listed

log = logging.getLogger("uvicorn.error")

_QUICK_BYTES = 2**15  # one row of this size takes less time than handing it to a thread
_BATCHES_AT_ONCE = 2  # each has the model's threads, and memory in proportion to its rows
_WATCH_SECONDS = 1.0


class Service:
    """The ASGI application. Its constructor loads and warms up the model."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._token = settings, settings.token.encode(errors="surrogateescape")
        self._metrics, self._file_state = Metrics(settings.shared_folder), self._state_of_file()
        self.served = ServedModel(settings, self._metrics.note_outside)
        self._threads, page = ThreadPoolExecutor(_BATCHES_AT_ONCE), openapi.page()
        routes = [
            Route("/predict", Response(), methods=["POST"]),  # only to refuse other methods
            self._route("/metrics", lambda: Response(self._metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)),
            self._route("/openapi.json", lambda: _json(openapi.description_of(self.served, bool(self._token)))),
            self._route("/health", lambda: _json({"status": "ready"}), is_open=True),
            self._route("/docs", lambda: HTMLResponse(page[0], headers=page[1]), is_open=True),
            self._route("/", lambda: RedirectResponse("docs"), is_open=True),
        ]
        self._router = Router(routes, redirect_slashes=False, lifespan=self._running)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle a request. Predictions bypass the router and `Response`, which would cost as much as scoring a row."""
        is_prediction = scope.get("method") == "POST" and scope["path"] == "/predict"
        await (self._predict if is_prediction else self._router)(scope, receive, send)

    def _route(self, path: str, respond: Callable[[], Response], is_open: bool = False) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                if not is_open:
                    check_access(request.scope["headers"], self._token)
                return respond()
            except Exception as error:
                return _refusal(error)

        return Route(path, endpoint)

    async def _predict(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, served, warnings = perf_counter(), self.served, collect_warnings()
        try:
            check_access(scope["headers"], self._token)
            rows, explain = _parse_request(body := await _body(scope, receive), served.max_rows)
            if len(rows) == 1 and served.is_quick and not explain and len(body) <= _QUICK_BYTES:
                answers = [served.answer_one(rows[0])]
            else:
                job = self._threads.submit(copy_context().run, served.answer, rows, explain)
                answers = await asyncio.wrap_future(job)
            content = {"predictions": answers, "warnings": warnings} if warnings else {"predictions": answers}
            body = orjson.dumps(content, default=str)
        except ClientDisconnect:
            return
        except Exception as error:
            self._metrics.note_request((refusal := _refusal(error)).status_code, perf_counter() - started, [])
            return await refusal(scope, receive, send)
        self._metrics.note_request(200, perf_counter() - started, answers)
        await asyncio.sleep(0)  # the other waiting rows are scored first, while that code is in the processor's caches
        headers = (b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    @contextlib.asynccontextmanager
    async def _running(self, app: object) -> AsyncIterator[None]:
        with serial_blas(), self._threads:
            watch = asyncio.create_task(self._watch())
            yield
            watch.cancel()

    async def _watch(self) -> None:
        """Publish this worker's metrics every second, and reload the model if its file has changed."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with contextlib.suppress(OSError):
                self._metrics.share()
            if (state := self._state_of_file()) != self._file_state:
                self._file_state = state
                await self._reload()

    async def _reload(self) -> None:
        """Load and warm the new model on a thread, while the old one serves. Requests in flight end on the old."""
        try:
            with collecting_warnings() as warnings:
                self.served = await asyncio.to_thread(ServedModel, self._settings, self._metrics.note_outside)
        except Exception as error:
            log.error("Still serving the old model, since the new one cannot be used. %s", error)
            self._metrics.note_reload("failed")
        else:
            log.warning(" ".join([f"Now serving the new {self._settings.model_path}.", *self.served.notes, *warnings]))
            self._metrics.note_reload("done")

    def _state_of_file(self) -> tuple[int, ...]:
        with contextlib.suppress(OSError):
            found = self._settings.model_path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return ()


async def _body(scope: Scope, receive: Receive) -> bytes:
    """The request's body, which is refused as soon as it is known to be too large."""
    parts, size = [], 0
    for name, value in scope["headers"]:
        if name == b"content-length" and int(value) > MAX_BODY_BYTES:
            raise _too_large()
    while True:
        if (message := await receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(part := message.get("body", b""))
        if (size := size + len(part)) > MAX_BODY_BYTES:
            raise _too_large()
        if not message.get("more_body"):
            return b"".join(parts)


def _too_large() -> HTTPException:
    return HTTPException(413, f"The body is over {in_bytes(MAX_BODY_BYTES)}. Send fewer rows at a time.")


def _parse_request(body: bytes, max_rows: int) -> tuple[list[Any], bool]:
    """The rows of a request, and whether to explain them."""
    try:
        asked = orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}. A missing value is null, not NaN.") from None
    if type(asked) is not dict or type(rows := asked.get("rows")) is not list:
        raise InputError('The body must be {"rows": [...]}, with a text or a record for each row.')
    if len(asked) > 1 and (others := asked.keys() - {"rows", "explain"}):
        raise InputError(f'The body has {listed(sorted(others))}. It takes only "rows" and "explain".')
    if type(explain := asked.get("explain", False)) is not bool:
        raise InputError('"explain" must be true or false.')
    if len(rows) > max_rows:
        raise HTTPException(413, f"There are over {max_rows:,} rows. Send fewer at a time.")
    return rows, explain


def _json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content, default=str), status, headers, "application/json")


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, InputError):
        place = {"row": error.row, "column": error.column} if isinstance(error, CellError) else {}
        return _json({"error": str(error)} | {name: own for name, own in place.items() if own is not None}, 422)
    log.error("%s%s", "".join(traceback.format_tb(error.__traceback__)), type(error).__name__)
    return _json({"error": "The server failed. Its log says where."}, 500)
