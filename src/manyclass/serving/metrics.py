"""A server's counts, for Prometheus.

The client library's counters would cost more than a prediction, so requests are tallied in plain dicts, and it only
formats them. Each of several workers writes its tallies to a shared folder, and a scrape sums those files.
Their counts may be a second old.
"""

import os
import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np
import orjson
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric

from manyclass.data.table import format_cell
from manyclass.runtime.answers import Fields

_SECONDS = tuple(digit * 10.0**power for power in range(-5, 1) for digit in (1, 2.5, 5))  # the buckets' bounds
_COUNTERS = {  # each one's label, if any, and its description
    "requests": ("status", "Requests to /predict"),
    "rows": ("", "Rows predicted"),
    "predictions": ("class", "Rows by predicted class"),
    "decisions": ("decision", "Rows by decision"),
    "rows_out_of_range": ("", "Rows with a cell unlike those that the model was tested on"),
    "cells_out_of_range": ("column", "Such cells"),
    "reloads": ("outcome", "Changes of the model file"),
}

_Tallies = dict[str, dict[str, float]]


class Metrics:
    """One worker's tallies. Only `note_outside` may be called from another thread than the event loop's."""

    def __init__(self, shared_folder: Path | None) -> None:
        self._folder, self._lock, self._name = shared_folder, threading.Lock(), f"{os.getpid()}-{os.urandom(4).hex()}"
        self._counts = {name: defaultdict[object, float](int) for name in (*_COUNTERS, "buckets", "seconds")}

    def note_request(self, status: int, seconds: float, answers: list[Fields]) -> None:
        counts = self._counts
        counts["requests"][status] += 1
        counts["buckets"][bisect_left(_SECONDS, seconds)] += 1
        counts["seconds"][""] += seconds
        counts["rows"][""] += len(answers)
        for fields in answers:
            if "probability" not in fields:  # a regression
                break
            for label in own if type(own := fields["prediction"]) is list else (own,):
                counts["predictions"][label] += 1
            if "decision" in fields:
                counts["decisions"][fields["decision"]] += 1

    def note_outside(self, names: list[str], marks: np.ndarray) -> None:
        with self._lock:
            self._counts["rows_out_of_range"][""] += int(marks.any(axis=1).sum())
            for place in np.flatnonzero(counts := marks.sum(axis=0)):
                self._counts["cells_out_of_range"][names[place]] += int(counts[place])

    def note_reload(self, outcome: str) -> None:
        self._counts["reloads"][outcome] += 1

    def _own(self) -> _Tallies:
        tallies: _Tallies = {name: defaultdict(int) for name in self._counts}
        with self._lock:
            for name, counts in self._counts.items():
                for key, count in counts.items():  # a new model may have "3" where the old one had 3
                    tallies[name][format_cell(key)] += count
        return tallies

    def share(self) -> None:
        """Write the tallies where the other workers find them, if there are any."""
        if self._folder is not None:
            (draft := self._folder / self._name).write_bytes(orjson.dumps(self._own()))
            draft.replace(draft.with_suffix(".json"))

    def collect(self) -> Iterator[Metric]:
        """The sums over all workers. They are all read from the files, so no count falls between two scrapes."""
        self.share()
        files = [] if self._folder is None else self._folder.glob("*.json")
        sums = defaultdict[str, Counter[str]](Counter)
        for tallies in [orjson.loads(path.read_bytes()) for path in files] or [self._own()]:
            for name, counts in tallies.items():
                sums[name].update(counts)
        for name, (label, description) in _COUNTERS.items():
            family = CounterMetricFamily(f"manyclass_{name}", description, labels=[label] if label else [])
            for key in sorted(sums[name]) if label else [""]:
                family.add_metric([key] if label else [], sums[name][key])
            yield family
        bounds = [*(f"{bound:g}" for bound in _SECONDS), "+Inf"]
        buckets = list(zip(bounds, accumulate(sums["buckets"][str(at)] for at in range(len(bounds))), strict=True))
        yield HistogramMetricFamily("manyclass_request_seconds", "Time in /predict", buckets, sums["seconds"][""])

    def exposition(self) -> bytes:
        return generate_latest(self)
