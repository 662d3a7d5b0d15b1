"""Servers as processes on one core, under the load of wrk on another."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.processes import CORES
from benchmarks.rows import CannotRun

_CONNECTIONS = 16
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


def check_machine() -> None:
    if not shutil.which("wrk") or len(CORES) < 2:
        raise CannotRun("it needs two cores, and Debian's wrk")


@contextlib.contextmanager
def server(arguments):
    """Start `python -m ARGUMENTS`, and give the address that it announces and its process."""
    with subprocess.Popen([sys.executable, "-m", *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            os.sched_setaffinity(process.pid, CORES[-1:])
            url = next(found[1] for line in process.stderr if (found := re.search(r" at (http\S+)\. ", line)))
            yield url, psutil.Process(process.pid)
        finally:
            process.terminate()


def write_requests(folder: Path, batches: Iterable[list]) -> None:
    """Prepare `load` to send each batch of rows as one request."""
    (folder / "client.lua").write_text(_CLIENT)
    (folder / "bodies").write_text("".join(json.dumps({"rows": rows}) + "\n" for rows in batches))


def load(url: str, folder: Path, seconds: int = 5) -> Load:
    client = ["wrk", "-t1", f"-c{_CONNECTIONS}", f"-d{seconds}", "-s", folder / "client.lua", url]
    printed = subprocess.check_output(["taskset", "-c", str(CORES[0]), *client, "--", folder / "bodies"], text=True)
    requests, microseconds, p99, errors = map(int, printed.split()[-4:])
    return Load(requests / microseconds * 1e6, p99 / 1e3, requests, errors)
