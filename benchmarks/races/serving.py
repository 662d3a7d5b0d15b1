"""The server under load.

wrk, on one core, sends banking77's test texts over 16 connections on loopback, one text a request. The server has
one worker, on another core, and `--min-precision 0.98`. The peers are Starlette applications with the same settings of
Uvicorn: an empty handler, and one that calls the scikit-learn script's pipeline. Ours skips their router.
They take turns, and each keeps its best of three runs of five seconds. Memory is flat if it grows by under 2% over a
million further requests.
"""

import contextlib
import tempfile
from pathlib import Path

from benchmarks.data import path_of, table
from benchmarks.load import check_machine, load, server, write_requests
from benchmarks.processes import measured
from benchmarks.rows import Row, both
from benchmarks.trained import train_command

_MANY_REQUESTS = 1_000_000
_SCRIPT = Path(__file__).parents[1] / "peers" / "script.py"


def run():
    check_machine()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        measured(train_command("banking77", folder / "model"))
        measured([_SCRIPT, path_of("banking77"), folder / "pickle"])
        write_requests(folder, ([text] for text in table("banking77", "test").text))
        commands = {
            "ours": ["manyclass", "serve", folder / "model", "--port", "0", "--min-precision", "0.98"],
            "an empty handler": ["benchmarks.peers.servers"],
            "scikit-learn": ["benchmarks.peers.servers", folder / "pickle"],
        }
        servers = {name: stack.enter_context(server(command)) for name, command in commands.items()}
        rounds = [{name: load(url, folder) for name, (url, _) in servers.items()} for _ in range(3)]
        best = {name: max(own[name] for own in rounds) for name in servers}
        ours = best.pop("ours")
        assert not any(peer.errors for peer in best.values())
        for name, peer in best.items():
            figures = {
                "requests a second": both(ours.rate, peer.rate, is_more_better=True).replace(", ", "; "),
                "99th percentile, ms": both(ours.p99_milliseconds, peer.p99_milliseconds),
            }
            row = Row("banking77", peer_name=name, figures=figures, faster=ours.rate / peer.rate)
            yield row.aiming(0.8) if name == "an empty handler" else row
        yield _long_run(*servers["ours"], folder, [own["ours"] for own in rounds])


def _long_run(url, process, folder, earlier):
    before, loads = process.memory_info().rss / 2**20, []
    while (count := sum(own.requests for own in loads)) < _MANY_REQUESTS:
        loads.append(load(url, folder))
    after, errors = process.memory_info().rss / 2**20, sum(own.errors for own in loads + earlier)
    figures = {"requests": f"{count:,}", "errors": str(errors), "MB before; after": f"{before:.1f}; {after:.1f}"}
    targets = {"no errors": not errors, "flat memory": after < 1.02 * before}
    return Row("banking77", figures=figures, targets=targets, table="A long run:")
