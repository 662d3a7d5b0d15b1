import contextlib
import os
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import httpx2
import pytest
from starlette.testclient import TestClient

import manyclass as mc
from manyclass.serving.app import Service
from manyclass.serving.settings import Settings
from tests.deployed import fitted
from tests.support import tickets


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    mc.save(mc.AutoClassifier("logistic").fit(*tickets(300)), path := tmp_path_factory.mktemp("served") / "text.model")
    return path


@pytest.fixture(scope="session")
def table_model(tmp_path_factory):
    mc.save(fitted("boosting"), path := tmp_path_factory.mktemp("served") / "table.model")
    return path


def client_of(path, **settings):
    """A client of the application in this process."""
    return TestClient(Service(Settings(path, **settings)), "http://localhost")


@contextlib.contextmanager
def serving(path, *flags, **environment):
    """The command in a process of its own, on a free port of loopback."""
    command = [sys.executable, "-m", "manyclass", "serve", str(path), "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            url = next(found[1] for line in process.stderr if (found := re.search(r" at (http\S+)\. ", line)))
            with httpx2.Client(base_url=url, trust_env=False, timeout=100) as client:
                yield SimpleNamespace(process=process, client=client, url=url)
        finally:
            process.terminate()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
