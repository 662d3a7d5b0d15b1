import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import benchmarks
from benchmarks import records
from benchmarks.__main__ import main
from benchmarks.harness import in_turns
from benchmarks.rows import Row, Side

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the races need Linux")

HEAD = '"""A trial.\n\nIts method."""\nfrom benchmarks.rows import *\ndef run():\n'
RACES = {
    "broken": HEAD + "    yield Row('new', Side(1))\n    raise CannotRun('it lacks a peer')",
    "sound": HEAD + "    yield Row('letter', Side(2, 0.9), Side(1, 0.8), 'rival').aiming(3)",
}


def test_a_race_that_fails_keeps_its_record_and_stops_no_other(tmp_path, monkeypatch):
    ignored = shutil.ignore_patterns("races", "results", "__pycache__")
    copy = shutil.copytree(Path(benchmarks.__file__).parent, tmp_path / "benchmarks", ignore=ignored)
    (copy / "races").mkdir()
    for race, source in RACES.items():
        (copy / "races" / f"{race}.py").write_text(source)
    monkeypatch.setenv("MANYCLASS_RESULTS", str(tmp_path / "results"))
    monkeypatch.setenv("MANYCLASS_DATA", str(tmp_path))
    old = records.Record({"processor": "an old one", "cores": 1, "instructions": "", "packages": {}}, [Row("old")])
    records.write("broken", old)

    done = subprocess.run([sys.executable, "-m", "benchmarks"], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 1
    assert "broken cannot run: it lacks a peer" in done.stderr
    assert "Traceback" not in done.stderr
    assert records.read("broken") == old
    assert records.read("sound").machine["packages"]["numpy"] == np.__version__
    page = (tmp_path / "results" / "benchmarks.md").read_text(encoding="utf-8")
    assert "| A trial (`sound`) | rival: 0.50x | +10.0 | 3x (0.50x) | **6.0** |" in page
    assert "an old one" in page
    assert "<svg" in (tmp_path / "results" / "benchmarks.svg").read_text(encoding="utf-8")

    shown = subprocess.check_output([sys.executable, "-m", "benchmarks", "--show", "sound"], cwd=tmp_path, text=True)
    assert shown.startswith("# A trial\n\nIts method.")
    assert "| letter | rival | 2, 1 | **0.50x** | 90.0, 80.0 | **3x: missed** |" in shown


def test_a_record_keeps_zeros_and_missed_targets(tmp_path, monkeypatch):
    monkeypatch.setenv("MANYCLASS_RESULTS", str(tmp_path))
    row = Row("", Side(1.5, 0.0, 0.0), job="µ", targets={"3x": np.False_}, is_peer_stopped=True, table="More:")
    record = records.Record({"processor": "any"}, [row], 0.5, {"letter": {"solver": "sag", "effort": 3}})
    records.write("race", record)
    assert records.read("race") == record


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["tre"], "no race is named tre"), (["tree"], "set MANYCLASS_DATA"), (["tree", "--page-only"], "name none")],
)
def test_a_wrong_command_is_refused(arguments, message, monkeypatch, capsys):
    monkeypatch.delenv("MANYCLASS_DATA", raising=False)
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err


def test_each_side_is_charged_its_own_peak_memory():
    large, small = in_turns(lambda: np.ones(2**24).sum(), lambda: np.ones(2**22).sum(), most_rounds=2)
    assert (large.megabytes, small.megabytes) == pytest.approx((128, 32), abs=8)
