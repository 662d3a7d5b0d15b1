"""Boosted trees on a million rows of 100 classes.

The rows are generated as above. LightGBM is stopped once it has taken a tenth longer than the target, and judged as it
then stands.
"""

from benchmarks.races.boosting_large import generated


def run():
    yield generated(100, 20, may_stop_peer=True)
