"""Servers on the stack and settings of `manyclass serve`: python -m benchmarks.peers.servers [PIPELINE.pickle]

Without a scikit-learn pipeline, the handler is empty: it reads nothing, and answers with no predictions.
"""

import pickle
import sys
from pathlib import Path

import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from manyclass.serving.running import configured, listening_socket, url_of


async def empty_handler(request):
    return Response(b'{"predictions":[]}', media_type="application/json")


def handler_of(pipeline):
    async def handler(request):
        probabilities = pipeline.predict_proba(orjson.loads(await request.body())["rows"])
        answers = [
            {"prediction": pipeline.classes_[own.argmax()], "probability": own.max().item()} for own in probabilities
        ]
        return Response(orjson.dumps({"predictions": answers}), media_type="application/json")

    return handler


if __name__ == "__main__":
    handler = handler_of(pickle.loads(Path(sys.argv[1]).read_bytes())) if sys.argv[1:] else empty_handler
    listener = listening_socket("127.0.0.1", 0, has_token=False)
    print(f"Serving at {url_of(listener)}. ", file=sys.stderr, flush=True)
    uvicorn.Server(configured(Starlette(routes=[Route("/predict", handler, methods=["POST"])]))).run([listener])
