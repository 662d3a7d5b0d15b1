#!/usr/bin/env bash
# Usage: try_install.sh WHEEL_OR_URL [EXTRA]
# Installs manyclass as a user would, away from the checkout and with empty caches, and runs that extra's main job.
# In place of an extra, `predictor` tries a model with only the packages that docs/deploying.md lists.
set -euo pipefail
unset PYTHONPATH MANYCLASS_DATA MANYCLASS_VECTOR_CACHE NUMBA_CACHE_DIR HF_HUB_CACHE

checkout=$(cd "$(dirname "$0")/.." && pwd)
extra=${2:-}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${UV:-uv}" venv --quiet --python "${PYTHON:-python3}" env
[[ $extra == predictor ]] && wanted=$1 || wanted="$1${extra:+[$extra]}"
"${UV:-uv}" pip install --quiet --refresh --python env "$wanted"
export PATH="$scratch/env/bin:$PATH" XDG_CACHE_HOME="$scratch/cache" HF_HOME="$scratch/hub"
echo "Trying manyclass[$extra]"

python - <<'END'
import polars as pl

topics = {"card": "my card is lost", "pin": "I forgot the pin", "loan": "what does a loan cost"}
rows = [(f"{text}, as in message {number}", topic) for number in range(40) for topic, text in topics.items()]
table = pl.DataFrame(rows, ["text", "label"], orient="row")
table.write_csv("rows.csv")
table.write_parquet("rows.parquet")
cells = [(n % 3 + n / 999, "pq"[n % 2], f"2024-05-{1 + n % 28:02}", "abc"[n % 3]) for n in range(120)]
pl.DataFrame(cells, ["size", "kind", "day", "label"], orient="row").write_csv("cells.csv")
END

trains_and_predicts() {
    manyclass train "$@" -o my.model
    manyclass evaluate my.model "$1" --json | python -c 'import json, sys; assert json.load(sys.stdin)["accuracy"] == 1'
    manyclass predict my.model "$1" -o predictions.xlsx
}

case $extra in
"")
    manyclass demo --report page.html
    test -s page.html
    trains_and_predicts rows.csv --label label
    ;;
embeddings)
    trains_and_predicts rows.csv --label label --embeddings Xenova/all-MiniLM-L6-v2
    ;;
sentence-transformers)
    trains_and_predicts rows.csv --label label --embeddings intfloat/e5-small-v2 --prompt "query: "
    trains_and_predicts rows.csv --label label --embeddings sentence-transformers/distiluse-base-multilingual-cased-v2
    ;;
cluster)
    trains_and_predicts rows.parquet --label label --cluster local
    ;;
images)
    python - <<'END'
from pathlib import Path

from PIL import Image

for colour in ("red", "green", "blue"):
    Path("photos", colour).mkdir(parents=True)
    for number in range(10):
        picture = Image.new("RGB", (40, 40), colour)
        picture.paste("white", (number, number, 20, 20))
        picture.save(f"photos/{colour}/{number}.png")
END
    trains_and_predicts photos
    ;;
predictor)
    manyclass train rows.csv --label label -o text.model
    manyclass train cells.csv --label label -o table.model --estimator boosting
    "${UV:-uv}" venv --quiet --python env small
    "${UV:-uv}" pip install --quiet --python small --no-deps "$1"
    sed -n 's/^    pip install \("numba.*\)/\1/p' "$checkout/docs/deploying.md" |
        xargs "${UV:-uv}" pip install --quiet --python small
    XDG_CACHE_HOME="$scratch/small-cache" small/bin/python - <<'END'
import manyclass as mc

record = {"size": 2.05, "kind": "p", "day": "2024-05-09"}
for path, row, label in (("text.model", "my card is lost", "card"), ("table.model", record, "c")):
    predictor = mc.Predictor(path, top=2, min_precision=0.6, set_coverage=0.9, out_of_scope=0.01)
    assert {own["prediction"] for own in (predictor.predict_one(row), *predictor.predict([row] * 3000))} == {label}
END
    ;;
serve)
    manyclass train rows.csv --label label -o my.model
    python - <<'END'
import http.client
import json
import re
import subprocess

with subprocess.Popen(["manyclass", "serve", "my.model", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
    try:
        address = next(found[1] for line in server.stderr if (found := re.search(r" at http://(\S+)\. ", line)))
        client = http.client.HTTPConnection(address, timeout=60)
        client.request("POST", "/predict", json.dumps({"rows": ["my card is lost"]}))
        assert json.load(client.getresponse())["predictions"][0]["prediction"] == "card"
        for path, word in (("/docs", b"openapi.json"), ("/metrics", b'class="card"')):
            client.request("GET", path)
            assert word in client.getresponse().read()
    finally:
        server.terminate()
END
    ;;
onnx)
    manyclass train cells.csv --label label -o my.model --estimator logistic
    manyclass export my.model -o my.onnx
    python -c 'import onnx; onnx.checker.check_model("my.onnx", full_check=True)'
    ;;
data)
    # Its origins are on the internet, so its own tests serve it small copies.
    mkdir tests
    cp -r "$checkout/public_data" .
    cp -r "$checkout/tests/public_data" "$checkout/tests/__init__.py" tests
    "${UV:-uv}" pip install --quiet --python env pytest
    python -m pytest --quiet --import-mode=importlib tests/public_data/test_{command,preparing}.py
    ;;
*)
    echo "There is no job for the extra $extra." >&2
    exit 1
    ;;
esac
