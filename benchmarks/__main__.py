"""python -m benchmarks [RACE]... reruns the races and prints them as one Markdown table."""

import argparse
import os
import sys
from importlib import import_module

RACES = [
    "sparse_softmax",
    "dense_softmax",
    "one_vs_all",
    "margins",
    "lasso",
    "lasso_path",
    "online",
    "text_features",
    "whole_job",
    "kernel",
    "kernel_search",
    "tree",
    "neighbours",
    "whole_table",
    "which_model",
    "pairs_or_all",
    "calibrators",
    "promises",
    "clusters",
    "audit",
    "page",
    "label_tree",
    "growth",
    "hierarchy",
    "multi_label",
    "chains",
    "reading",
    "scaling",
    "encoders",
    "small_models",
    "from_disk",
    "text_from_disk",
    "cluster",
    "device",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"any of {', '.join(RACES)}; all by default")
    races = parser.parse_args().races or RACES
    if unknown := set(races) - set(RACES):
        parser.error(f"no race is named {', '.join(unknown)}")
    if not os.environ.get("MANYCLASS_DATA"):
        parser.error("set MANYCLASS_DATA to the folder of data sets; see docs/benchmarks.md")
    # Before NumPy loads: one thread everywhere, and the BLAS kernels that suit this processor, for the peers' sake.
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
    if "device" in races:
        os.environ["SCIPY_ARRAY_API"] = "1"  # for scikit-learn on a GPU
    for override in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(override, None)

    print("| race | data | manyclass | peer | result | target |\n|---|---|---|---|---|---|")
    for race in races:
        for row in import_module(f"benchmarks.races.{race}").run():
            print(row)
            sys.stdout.flush()


main()
