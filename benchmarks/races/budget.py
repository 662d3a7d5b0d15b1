"""Keeping to a budget.

Each row is one `train --budget`, timed as a whole process on all cores, and again if it had to compile. The
texts and the table are generated, and far too long for the budget. The encoder is `Xenova/all-MiniLM-L6-v2`, without
its cache. Accuracy is on rows that the command did not train on.
"""

import os
import re
import tempfile
from pathlib import Path

import manyclass as mc
from benchmarks.data import table
from benchmarks.generated import mixed_table, topical_texts
from benchmarks.processes import CORES, Cost, measured
from benchmarks.rows import Row, Side
from manyclass.utils.progress import COMPILING

_TEST_ROWS, _MOST_OVER = 3000, 0.15
_TEXTS, _TABLE = "300,000 texts", "1,000,000 rows of a table"
_MAIN = "import os; os.dup2(1, 2); from manyclass.cli.main import main; main()"  # so that its notes can be read
_JOBS = (
    (_TEXTS, 5, ""),
    (_TEXTS, 12, "--test test.csv --report page.html"),
    (_TEXTS, 12, "--max-size 500KB"),
    (_TEXTS, 12, "--memory 1GB"),
    (_TABLE, 12, "--report page.html"),
    ("banking77", 12, "--embeddings Xenova/all-MiniLM-L6-v2"),
)


def _trained(folder: Path, budget: float, flags: str) -> Cost:
    words = [folder / word if word.endswith((".csv", ".html")) else word for word in flags.split()]
    command = ["-c", _MAIN, "train", folder / "rows.csv", "--label", "label", "-o", folder / "model", "--verbose"]
    for _ in range(3):
        if COMPILING not in (cost := measured([*command, "--budget", budget, *words], CORES)).output:
            break
    return cost


def run():
    os.environ["MANYCLASS_VECTOR_CACHE"] = "off"
    makers = {
        _TEXTS: lambda: topical_texts(300_000 + _TEST_ROWS, 50),
        _TABLE: lambda: mixed_table(1_000_000 + _TEST_ROWS, 10),
        "banking77": lambda: table("banking77")[["text", "label"]].sample(frac=1, random_state=0),
    }
    for name, make in makers.items():
        with tempfile.TemporaryDirectory() as own:
            folder, rows = Path(own), make()
            test = rows[-_TEST_ROWS:].astype({"label": str})
            rows[:-_TEST_ROWS].to_csv(folder / "rows.csv", index=False)
            test.to_csv(folder / "test.csv", index=False)
            for _, budget, flags in (job for job in _JOBS if job[0] == name):
                cost, model = _trained(folder, budget, flags), mc.load(folder / "model")
                yield _row(name, budget, flags, cost.side(model.score(test.drop(columns="label"), test.label)), model)


def _row(name: str, budget: float, flags: str, side: Side, model: mc.AutoClassifier) -> Row:
    figures = {"budget, s": f"{budget:g}", "rows prepared": re.search(r"[\d,]+", model.notes_[0])[0]}
    job = ", ".join(f"`{word}`" for word in flags.split() if word.startswith("--")) or "no other option"
    targets = {f"at most {_MOST_OVER:.0%} over": side.seconds <= (1 + _MOST_OVER) * budget}
    return Row(name, side, job=job, figures=figures, targets=targets)
