"""The command itself, on a real socket."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

import manyclass as mc
from manyclass.cli.main import run
from tests.deployed import new_rows, records_of
from tests.serving.conftest import eventually, serving
from tests.serving.test_requests import predictions, samples
from tests.support import tickets


def begun_request(server, length):
    """A connection whose request has its headers sent, and no body yet."""
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    connection.putrequest("POST", "/predict")
    connection.putheader("content-length", str(length))
    connection.endheaders()
    return connection


@pytest.mark.parametrize("workers", ["1", pytest.param("2", marks=pytest.mark.slow)])
def test_sigterm_finishes_a_request_in_flight_and_no_row_is_logged(text_model, workers):
    with serving(text_model, "--workers", workers) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert server.client.get("/health").json() == {"status": "ready"}
        server.client.post("/predict?q=secret", json={"rows": ["", {"secret": 1}, "secret"]})
        server.client.post("/predict", json={"rows": ["", "secret"]})
        assert begun_request(server, 10**10).getresponse().status == 413
        connection = begun_request(server, len(body := b'{"rows": ["my secret pin"]}'))
        server.client.get("/health")
        time.sleep(0.3)
        server.process.terminate()
        time.sleep(2)  # any other verb would have been ended by now
        connection.send(body)
        assert len(json.load(connection.getresponse())["predictions"]) == 1
        assert (server.process.wait(60), server.process.stderr.read()) == (0, "")


def test_a_new_file_is_taken_up_under_load_and_a_damaged_one_is_not(text_model, tmp_path):
    shutil.copy(text_model, path := tmp_path / "model")
    texts, labels = tickets(300)
    newer = mc.AutoClassifier("logistic").fit(texts, [f"new {label}" for label in labels])
    with serving(path) as server, ThreadPoolExecutor(2) as pool:
        seen, is_over = [], []

        def ask(n_rows):
            while not is_over:
                seen.append(predictions(server.client, *texts[:n_rows])[0]["prediction"])

        askers = [pool.submit(ask, n_rows) for n_rows in (1, 5)]
        try:
            path.write_bytes(path.read_bytes()[:-100])
            assert "damaged" in server.process.stderr.readline()
            assert set(seen) == {labels[0]}
            mc.save(newer, path)
            eventually(lambda: seen[-1] == f"new {labels[0]}")
        finally:
            is_over.append(True)
        assert [own.result() for own in askers] == [None, None]
        counts = samples(server.client)
        assert (counts["requests_total", "200"], counts["reloads_total", "done"]) == (len(seen), 1)


@pytest.mark.slow
def test_several_workers_share_their_metrics_and_the_token(text_model):
    with serving(text_model, "--workers", "2", MANYCLASS_TOKEN="sesame") as server:
        assert server.client.get("/metrics").status_code == 401
        server.client.headers.update({"authorization": "Bearer sesame", "connection": "close"})
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: predictions(server.client, "my pin"), range(200)))
        eventually(lambda: samples(server.client)["rows_total",] == 200)
        assert {samples(server.client)["rows_total",] for _ in range(20)} == {200}


def test_an_address_that_others_can_reach_needs_a_token(text_model, capsys, monkeypatch):
    monkeypatch.setenv("MANYCLASS_TOKEN", " ")
    monkeypatch.delattr(socket, "create_server")
    for host in ("0.0.0.0", ""):
        assert run(["serve", str(text_model), "--host", host]) == 2
        assert "MANYCLASS_TOKEN" in capsys.readouterr().err


def test_a_port_in_use_or_a_missing_model_gets_a_plain_message(text_model, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert run(["serve", str(text_model), "--port", str(taken.getsockname()[1])]) == 2
    assert "Check --host and --port" in capsys.readouterr().err
    assert run(["serve", "absent.model", "--port", "0"]) == 2
    assert "absent.model" in capsys.readouterr().err


@pytest.mark.slow
def test_after_a_check_no_request_compiles_anything(table_model, text_model, tmp_path):
    cache, flags = {"NUMBA_CACHE_DIR": str(tmp_path)}, ["--min-precision", "0.8", "--set-coverage", "0.9"]
    for path, rows in ((table_model, records_of(new_rows())), (text_model, ["", "pïn " * 999, *tickets(3000)[0]])):
        command = [sys.executable, "-m", "manyclass", "serve", path, "--check", *flags]
        subprocess.run(command, env=os.environ | cache, check=True)
        compiled = set(tmp_path.rglob("*"))
        with serving(path, *flags, **cache) as server:
            for asked in ({"rows": rows}, {"rows": rows[:9], "explain": True}, *({"rows": [own]} for own in rows[:60])):
                assert server.client.post("/predict", json=asked).status_code == 200
        assert compiled == set(tmp_path.rglob("*")) != set()
