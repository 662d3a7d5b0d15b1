#!/usr/bin/env bash
# Installs manyclass from a wheel or a URL into a new environment, away from the checkout, and runs the demo there.
set -euo pipefail
unset PYTHONPATH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${UV:-uv}" venv --quiet --python "${PYTHON:-python3}" env
"${UV:-uv}" pip install --quiet --python env "$1"
env/bin/manyclass demo --report page.html
test -s page.html
