"""`predict MODEL -` as a co-process."""

import gzip
import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pytest

from manyclass.io.readers.request import FastPathOptions, ReadHints
from manyclass.io.source import ReadOptions, Source
from manyclass.io.tables import read_batches

PATIENCE = 120  # seconds; only a failing test waits so long


class Conversation:
    """Writes to a pipe that another thread reads in batches."""

    def __init__(self, expected, **reading):
        self._reader, self._writer = os.pipe()
        self._rows = queue.Queue()
        source = Source([f"/dev/fd/{self._reader}"], ReadOptions(**reading))
        self._thread = threading.Thread(target=self._read, args=(source, expected), daemon=True)
        self._thread.start()

    def _read(self, source, expected):
        try:
            for _, table in read_batches(source, expected):
                for row in zip(*(column.strings() for column in table.columns), strict=True):
                    self._rows.put(row)
        except Exception as error:
            self._rows.put(error)

    def say(self, text, n_rows=0):
        with open(self._writer, "wb", closefd=False) as file:
            file.write(text.encode() if isinstance(text, str) else text)
        time.sleep(0.02 * (not n_rows))
        return [self._rows.get(timeout=PATIENCE) for _ in range(n_rows)]

    def end(self):
        os.close(self._writer)
        self._thread.join(PATIENCE)
        os.close(self._reader)
        return list(self._rows.queue)


def live(*names, **more):
    return ReadHints(names, is_live=True, fast_path=FastPathOptions(batch_bytes=2**20), **more)


WIDE = [f"x{n}" for n in range(600)]

# What is expected, the start, and how to write row n and what it gives.
FORMATS = {
    "texts": (live("text", one_text=True), "", lambda n: (f"é, {n}\n", (f"é, {n}",))),
    "one column": (live("text", one_text=True), "text\r\n", lambda n: (f"a, {n}\r\n", (f"a, {n}",))),
    "csv": (live("a", "b"), "a,b,c\n", lambda n: (f'{n},2,"x\ny"\n\n', (str(n), "2", "x\ny"))),
    "short rows": (live("a", "b"), "a,b\n", lambda n: (f"\nRe: {n}\n", (f"Re: {n}", ""))),
    "numbers": (live("a", "b"), "a;b\n", lambda n: (f"{n};2\n", (str(n), "2"))),
    "no header": (live(by_place=True), "", lambda n: (f"{n},2\n", (str(n), "2"))),
    "wide": (live(*WIDE), ",".join(WIDE) + "\n", lambda n: (",".join([str(n)] * 600) + "\n", (str(n),) * 600)),
    "json lines": (live("a"), "", lambda n: (json.dumps({"a": n, "b": "x"}) + "\n", (str(n), "x"))),
    "json lists": (live(by_place=True), "", lambda n: (f"[[{n}, 2]]\n", (str(n), "2"))),
    "fasttext": (live("text"), "", lambda n: (f"__label__a b {n}\n", ("a", f"b {n}"))),
    "libsvm": (live(by_place=True), "", lambda n: (f"1 2:{n + 1}\n", ("1", "", f"2:{n + 1}"))),
}


@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
@pytest.mark.parametrize("format", FORMATS)
def test_the_rows_that_have_arrived_are_given_when_the_input_pauses(format):
    expected, start, row_of = FORMATS[format]
    pipe = Conversation(expected)
    pipe.say(start)
    for numbers in ([1], [2], [3, 4, 5], range(6, 400), [400]):
        lines, rows = zip(*map(row_of, numbers), strict=True)
        assert pipe.say("".join(lines), len(rows)) == list(rows)
    lines, rows = zip(row_of(401), row_of(402), strict=True)
    assert pipe.say(lines[0] + lines[1][:3], 1) == [rows[0]]  # a writer's buffer may end anywhere
    pipe.say(lines[1][3:].rstrip())
    assert pipe.end() == [rows[1]]


def test_a_sentence_is_given_once_its_empty_line_has_come():
    pipe = Conversation(live(by_place=True, sentences=True))
    assert pipe.say("Ann\nsings\n\nWe\n", 2) == [("Ann", "1"), ("sings", "1")]
    assert pipe.say("hum\n\n", 2) == [("We", "2"), ("hum", "2")]
    assert pipe.end() == []


TABLE = pd.DataFrame({"a": ["x\ny", "z"] * 3, "b": range(6)})
WHOLE = {
    "csv": TABLE.to_csv(index=False).encode(),
    "utf-16": TABLE.to_csv(index=False).encode("utf-16"),
    "gzip": gzip.compress(TABLE.to_csv(index=False).encode(), compresslevel=0),
    "parquet": TABLE.to_parquet(compression=None),
    "records": TABLE.to_json(orient="records", indent=1).encode(),
    "columns": TABLE.to_json(indent=1).encode(),
}


@pytest.mark.parametrize("format", WHOLE)
def test_a_pause_at_every_newline_changes_nothing(format):
    pipe = Conversation(live("a", "b"))
    for piece in WHOLE[format].splitlines(keepends=True):
        pipe.say(piece)
    assert pipe.end() == [(a, str(b)) for a, b in TABLE.itertuples(index=False)]


def test_predict_answers_each_line_before_the_next_is_written(cli):
    cli("train train.csv --label label --ignore amount -o model --estimator logistic --param C=1")
    command = [sys.executable, "-m", "manyclass", "predict", str(Path("model").resolve()), "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        (timer := threading.Timer(PATIENCE, process.kill)).start()
        answers = []
        for text in ("my card is lost", "pin", "", "money back, please"):
            print(text, file=process.stdin, flush=True)
            answers += [process.stdout.readline() for _ in range(1 if answers else 2)]
        process.stdin.close()
        assert process.stdout.read() == ""
        timer.cancel()
    assert process.returncode == 0
    assert [answers[at].split(",")[0] for at in (0, 1, 2, 4)] == ["prediction", "card", "pin", "refund"]
