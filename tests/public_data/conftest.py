import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from public_data.catalogue import SETS
from public_data.command import run


@pytest.fixture
def mirror(monkeypatch):
    """A server on this machine. It sends what `files` holds, and only half of those in `cut`."""
    state = SimpleNamespace(files={}, cut=set(), asked=[])
    state.serve = lambda name, *contents: state.files.update(zip(SETS[name].sources, contents, strict=True))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            source = self.path.removeprefix("/copies/")
            state.asked.append(source)
            if source not in state.files:
                return self.send_error(404)
            body = state.files[source]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if source in state.cut else body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/copies/"
        yield state
        server.shutdown()


@pytest.fixture
def fetch(mirror, tmp_path, monkeypatch, capsys):
    """Runs the command against the mirror, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MANYCLASS_DATA", raising=False)

    def command(*arguments, status=0):
        found = run(["--mirror", mirror.url, *arguments])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return command
