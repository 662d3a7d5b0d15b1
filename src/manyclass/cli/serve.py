"""`manyclass serve`"""

import os
import signal
from typing import Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options.common import Encoder, Model, ModelThreads, Top, top_count
from manyclass.cli.options.decision import Decisions
from manyclass.utils.errors import needed
from manyclass.workflows.options import NO_DECISIONS


def serve(
    model_path: Model,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs a token in MANYCLASS_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, metavar="N", help="Processes, each with a copy of the model.")] = 1,
    top: Top = "1",
    decisions: Decisions = NO_DECISIONS,
    embeddings: Encoder = None,
    threads: ModelThreads = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only load the model and compile its kernels, as when building an image.")
    ] = False,
) -> None:
    """Serve predictions over HTTP. The model is reloaded whenever its file is replaced.

    manyclass serve tickets.model --port 8000 --min-precision 0.98
    """
    for module in ("uvicorn", "starlette", "orjson", "prometheus_client"):
        needed(module, "Serving", "serve")
    from manyclass.serving.app import Service
    from manyclass.serving.running import listening_socket, run_one, run_several, url_of
    from manyclass.serving.settings import TOKEN_VARIABLE, Settings

    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    settings = Settings(model_path, top_count(top), decisions, embeddings, threads, token)
    if check:
        with console.showing_progress():
            notes = Service(settings).served.notes
        console.note(*notes, f"{model_path} is ready to be served.")
        return
    with listening_socket(host, port, bool(token)) as listener:
        with console.showing_progress():
            service = Service(settings)  # with several workers, this checks the model and compiles for them
        signal.set_wakeup_fd(-1)  # or `main` would end the process a second after a signal, with requests in flight
        url = url_of(listener)
        console.note(*service.served.notes, f"Serving {model_path} at {url}. Open {url}/docs to try it.")
        if workers == 1:
            run_one(service, listener)
        else:
            del service
            run_several(settings, listener, workers)
