"""The server under load.

wrk, on one core, sends banking77's test texts over 16 connections on loopback, one text a request. The server has
one worker, on another core, and `--min-precision 0.98`. The peers are Starlette applications with the same settings of
Uvicorn: an empty handler, and one that calls the scikit-learn script's pipeline. Ours skips their router.
They take turns, and each keeps its best of three runs of five seconds. Memory is flat if it grows by under 2% over a
million further requests.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.data import path_of, table
from benchmarks.processes import CORES, measured
from benchmarks.rows import CannotRun, Row, both, times
from benchmarks.trained import train_command

_SECONDS, _CONNECTIONS, _MANY_REQUESTS = 5, 16, 1_000_000
_SCRIPT = Path(__file__).parents[1] / "peers" / "script.py"
_CLIENT = """
local requests, at = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", "/predict", {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout)
end
"""


class Load(NamedTuple):
    rate: float
    p99_milliseconds: float
    requests: int
    errors: int


def run():
    if not shutil.which("wrk") or len(CORES) < 2:
        raise CannotRun("it needs two cores, and Debian's wrk")
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        measured(train_command("banking77", folder / "model"))
        measured([_SCRIPT, path_of("banking77"), folder / "pickle"])
        (folder / "client.lua").write_text(_CLIENT)
        (folder / "bodies").write_text(
            "".join(json.dumps({"rows": [own]}) + "\n" for own in table("banking77", "test").text)
        )
        commands = {
            "ours": ["manyclass", "serve", folder / "model", "--port", "0", "--min-precision", "0.98"],
            "an empty handler": ["benchmarks.peers.servers"],
            "scikit-learn": ["benchmarks.peers.servers", folder / "pickle"],
        }
        servers = {name: stack.enter_context(_server(command)) for name, command in commands.items()}
        rounds = [{name: _load(url, folder) for name, (url, _) in servers.items()} for _ in range(3)]
        best = {name: max(own[name] for own in rounds) for name in servers}
        ours = best.pop("ours")
        assert not any(peer.errors for peer in best.values())
        for name, peer in best.items():
            figures = {
                "requests a second": both(ours.rate, peer.rate, is_more_better=True).replace(", ", "; "),
                "99th percentile, ms": both(ours.p99_milliseconds, peer.p99_milliseconds),
            }
            row = Row("banking77", peer_name=name, figures=figures, faster=ours.rate / peer.rate)
            row.headline = f"{times(row.faster)} {name}"
            yield row.aiming(0.8) if name == "an empty handler" else row
        yield _long_run(*servers["ours"], folder, [own["ours"] for own in rounds])


def _long_run(url, process, folder, earlier):
    before, loads = process.memory_info().rss / 2**20, []
    while (count := sum(own.requests for own in loads)) < _MANY_REQUESTS:
        loads.append(_load(url, folder))
    after, errors = process.memory_info().rss / 2**20, sum(own.errors for own in loads + earlier)
    figures = {"requests": f"{count:,}", "errors": str(errors), "MB before; after": f"{before:.1f}; {after:.1f}"}
    targets = {"no errors": not errors, "flat memory": after < 1.02 * before}
    return Row("banking77", figures=figures, targets=targets, table="A long run:")


@contextlib.contextmanager
def _server(arguments):
    with subprocess.Popen([sys.executable, "-m", *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            os.sched_setaffinity(process.pid, CORES[-1:])
            url = next(found[1] for line in process.stderr if (found := re.search(r" at (http\S+)\. ", line)))
            yield url, psutil.Process(process.pid)
        finally:
            process.terminate()


def _load(url, folder):
    client = [
        "wrk",
        "-t1",
        f"-c{_CONNECTIONS}",
        f"-d{_SECONDS}",
        "-s",
        folder / "client.lua",
        url,
        "--",
        folder / "bodies",
    ]
    printed = subprocess.check_output(["taskset", "-c", str(CORES[0]), *client], text=True)
    requests, microseconds, p99, errors = map(int, printed.split()[-4:])
    return Load(requests / microseconds * 1e6, p99 / 1e3, requests, errors)
