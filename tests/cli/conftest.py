import csv
import io
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from manyclass.cli.main import run
from tests.support import tickets

_saved = []


def ticket_table(n_rows=150, seed=0):
    texts, labels = tickets(n_rows, seed)
    amounts = np.random.default_rng(seed).normal(50, 10, n_rows).round(2)
    return pd.DataFrame({"id": range(n_rows), "text": texts, "amount": amounts, "label": labels})


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command in a folder that holds train.csv and test.csv."""
    monkeypatch.chdir(tmp_path)
    ticket_table().to_csv("train.csv", index=False)
    ticket_table(30, seed=1).to_csv("test.csv", index=False)

    def command(line, *more, status=0):
        found = run([*line.split(), *more])
        out, err = capfd.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err, rows=list(csv.DictReader(io.StringIO(out))))

    return command


@pytest.fixture
def trained(cli):
    """The folder also holds `model`, which is trained once in each process."""
    if not _saved:
        cli("train train.csv --label label -o model")
        _saved.append(Path("model").read_bytes())
    Path("model").write_bytes(_saved[0])
    return cli
