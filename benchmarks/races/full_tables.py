"""Tables at their full size.

`manyclass train` with no options, as a whole process on one core: each table of over 20,000 rows, and a tenth.
"""

import tempfile
from pathlib import Path

from benchmarks.processes import measured
from benchmarks.rows import Row, number, times
from benchmarks.tabular import MAX_ROWS, frames


def run():
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder) / "train.csv", Path(folder) / "model"

        def cost_of(rows):
            rows.to_csv(data, index=False)
            return measured(["-m", "manyclass", "train", data, "--label", "label", "-o", model, "--threads", 1])

        for name, rows in (own for own in frames() if len(own[1]) > MAX_ROWS):
            tenth, whole = cost_of(rows.sample(frac=0.1, random_state=0)), cost_of(rows)
            growth = whole.seconds / tenth.seconds
            figures = {
                "rows": f"{len(rows):,}",
                "against a tenth": times(growth),
                "file, MB": number(model.stat().st_size / 1e6),
            }
            targets = {"60 s": whole.seconds < 60, "1 GB": whole.megabytes < 1e9 / 2**20, "12x": growth <= 12}
            yield Row(name, whole.side(), figures=figures, targets=targets)
