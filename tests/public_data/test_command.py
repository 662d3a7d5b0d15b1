"""Fetching from a server on this machine, and what can go wrong."""

import gzip
import hashlib
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from public_data import fetching
from public_data.catalogue import SETS
from public_data.download import address
from public_data.expected import EXPECTED
from public_data.files import Summary

ORIGIN, PREPARED = b"text,category\nlost,card\nforgot,pin\n", b"label,text\ncard,lost\npin,forgot\n"
TRAIN, TEST = SETS["banking77"].sources


@pytest.fixture(autouse=True)
def _two_rows_pass_for_banking77(mirror, monkeypatch):
    mirror.serve("banking77", ORIGIN, ORIGIN)
    summary = Summary(2, 2, hashlib.sha256(PREPARED).hexdigest()[:16])
    monkeypatch.setitem(EXPECTED, "banking77", {"train.csv.gz": summary, "test.csv.gz": summary})


def written():
    return sorted(path.as_posix() for path in Path().rglob("*"))


def test_a_set_is_prepared_and_credited(fetch):
    out, err = fetch("banking77")
    assert written() == ["data", "data/banking77", "data/banking77/test.csv.gz", "data/banking77/train.csv.gz"]
    assert gzip.decompress(Path("data/banking77/train.csv.gz").read_bytes()) == PREPARED
    assert Path("data/banking77").stat().st_mode == Path("data").stat().st_mode
    assert ("PolyAI. Licence: CC BY 4.0" in out, err) == (True, "")


def test_the_flag_or_else_the_setting_names_the_folder(fetch, monkeypatch):
    monkeypatch.setenv("MANYCLASS_DATA", "set/deep")
    fetch("banking77")
    fetch("banking77", "--into", "given")
    assert [path for path in written() if path.endswith("banking77")] == ["given/banking77", "set/deep/banking77"]


def test_a_set_that_is_there_is_not_fetched_again(fetch, mirror):
    fetch("banking77")
    assert "already there" in fetch("banking77").out
    assert mirror.asked == [TRAIN, TEST]


def test_a_folder_with_other_files_is_left_alone(fetch):
    Path("data/banking77").mkdir(parents=True)
    Path("data/banking77/train.csv.gz").write_text("mine")
    assert "lacks test.csv.gz. Move it away" in fetch("banking77", status=1).err
    assert Path("data/banking77/train.csv.gz").read_text() == "mine"


def test_no_names_means_all_and_a_failure_does_not_stop_the_rest(fetch, mirror):
    mirror.files.clear()
    assert f"Not fetched: {', '.join(SETS)}." in fetch(status=1).err
    assert mirror.asked == [data_set.sources[0] for data_set in SETS.values()]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda mirror: mirror.files.pop(TEST), "test.csv answered 404"),
        (lambda mirror: mirror.cut.add(TEST), "test.csv was cut short"),
        (lambda mirror: mirror.files.update({TEST: b"<html>Sign in</html>"}), "is damaged, or is another file"),
        (lambda mirror: mirror.files.update({TEST: ORIGIN + b"more,pin\n"}), "3 rows of 2 classes, not 2 rows of 2"),
        (lambda mirror: mirror.files.update({TEST: ORIGIN.replace(b"pin", b"card")}), "2 rows of 1 classes, not"),
    ],
)
def test_a_bad_download_is_named_and_leaves_nothing(fetch, mirror, spoil, message):
    spoil(mirror)
    assert message in fetch("banking77", status=1).err
    assert written() == ["data"]


def test_rows_in_another_order_are_kept_with_a_warning(fetch, mirror):
    mirror.files[TEST] = b"text,category\nforgot,pin\nlost,card\n"
    assert "the content of test.csv.gz differs" in fetch("banking77").err
    assert "data/banking77/test.csv.gz" in written()


def test_an_interruption_leaves_nothing(fetch, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fetching, "summary_of", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fetch("banking77")
    assert written() == ["data"]


def test_a_server_that_does_not_answer_is_named(fetch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"Cannot download {url}/" in fetch("banking77", "--mirror", url, status=1).err
    assert "unknown url type" in fetch("banking77", "--mirror", "nowhere", status=1).err


def test_an_unwritable_folder_is_refused_before_any_download(fetch, mirror):
    Path("file").touch()
    assert "Cannot write in file/data" in fetch("banking77", "--into", "file/data", status=1).err
    assert not mirror.asked


def test_an_unknown_name_is_refused_before_any_download(mirror, tmp_path):
    arguments = ["banking77", "banking", "--mirror", mirror.url, "--into", tmp_path]
    done = subprocess.run(
        [sys.executable, "-m", "public_data", *arguments], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert (done.returncode, mirror.asked) == (2, [])
    assert 'there is no set "banking". Choose from banking77, ' in done.stderr


def test_without_a_mirror_the_origin_is_reached_securely():
    assert address("host/a/b.csv", None) == "https://host/a/b.csv"
