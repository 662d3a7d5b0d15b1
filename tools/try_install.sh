#!/usr/bin/env bash
# Usage: try_install.sh WHEEL_OR_URL [EXTRA]
# Installs manyclass as a user would, away from the checkout and with empty caches, and runs that extra's main job.
set -euo pipefail
unset PYTHONPATH MANYCLASS_DATA MANYCLASS_VECTOR_CACHE NUMBA_CACHE_DIR HF_HUB_CACHE

checkout=$(cd "$(dirname "$0")/.." && pwd)
extra=${2:-}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${UV:-uv}" venv --quiet --python "${PYTHON:-python3}" env
"${UV:-uv}" pip install --quiet --refresh --python env "$1${extra:+[$extra]}"
export PATH="$scratch/env/bin:$PATH" XDG_CACHE_HOME="$scratch/cache" HF_HOME="$scratch/hub"
echo "Trying manyclass[$extra]"

python - <<'END'
import polars as pl

topics = {"card": "my card is lost", "pin": "I forgot the pin", "loan": "what does a loan cost"}
rows = [(f"{text}, as in message {number}", topic) for number in range(40) for topic, text in topics.items()]
table = pl.DataFrame(rows, ["text", "label"], orient="row")
table.write_csv("rows.csv")
table.write_parquet("rows.parquet")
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
