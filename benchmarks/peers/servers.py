"""Servers on the stack and settings of `manyclass serve`: python -m benchmarks.peers.servers [MODEL]

MODEL is a pickled pipeline, or fastText's `.bin`. Without one, the handler is empty: it reads nothing, and
answers with no predictions.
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


def answers_of(path: Path):
    """A function from a list of rows to each one's class and its probability."""
    if path.suffix == ".bin":
        import fasttext

        model = fasttext.load_model(str(path))
        return lambda rows: [(own[0], float(top[0])) for own, top in zip(*model.predict(rows), strict=True)]
    pipeline = pickle.loads(path.read_bytes())
    return lambda rows: [(pipeline.classes_[own.argmax()], own.max().item()) for own in pipeline.predict_proba(rows)]


def handler_of(answers):
    async def handler(request):
        found = answers(orjson.loads(await request.body())["rows"])
        predictions = [{"prediction": label, "probability": probability} for label, probability in found]
        return Response(orjson.dumps({"predictions": predictions}), media_type="application/json")

    return handler


if __name__ == "__main__":
    handler = handler_of(answers_of(Path(sys.argv[1]))) if sys.argv[1:] else empty_handler
    listener = listening_socket("127.0.0.1", 0, has_token=False)
    print(f"Serving at {url_of(listener)}. ", file=sys.stderr, flush=True)
    uvicorn.Server(configured(Starlette(routes=[Route("/predict", handler, methods=["POST"])]))).run([listener])
