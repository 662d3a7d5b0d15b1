"""Runs schemathesis against a server of texts and one of a table: python -m tests.fuzz.server"""

import subprocess
import sys
import tempfile
from pathlib import Path

import manyclass as mc
from tests.deployed import fitted
from tests.serving.conftest import serving
from tests.support import tickets

_TOKEN = "sesame"
# Cells are read as in a file, so "12" passes for a number, which the description does not promise.
_CHECKS = ["--checks", "all", "--exclude-checks", "negative_data_rejection", "--max-examples", "1000"]


def status_of(model, folder):
    mc.save(model, path := folder / "model")
    with serving(
        path, "--min-precision", "0.8", "--set-coverage", "0.9", "--top", "2", MANYCLASS_TOKEN=_TOKEN
    ) as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", *_CHECKS]
        return subprocess.run([*command, "--header", f"Authorization: Bearer {_TOKEN}"], cwd=folder).returncode


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        models = mc.AutoClassifier().fit(*tickets(300)), fitted("boosting")
        sys.exit(max(status_of(model, Path(name)) for model in models))
