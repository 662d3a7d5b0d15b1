"""AutoGluon's default preset on one core, aiming at log-loss: python auto_gluon.py TRAIN.csv TEST.csv RESULT.npz

It needs older libraries than ours, so it runs in an environment of its own. Only `fit` is timed.
"""

import sys
import tempfile
import time

import numpy as np
import pandas as pd

SECONDS = 120

if __name__ == "__main__":
    from autogluon.tabular import TabularPredictor

    train, test = (pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False) for path in sys.argv[1:3])
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor(
            "label", "multiclass", "log_loss", folder, 0, learner_kwargs={"label_count_threshold": 1}
        )
        started = time.perf_counter()
        model.fit(train, time_limit=SECONDS, num_cpus=1, num_gpus=0, excluded_model_types=["FASTAI"])
        seconds = time.perf_counter() - started
        proba = model.predict_proba(test.drop(columns="label"))
        np.savez(sys.argv[3], seconds=seconds, proba=proba[sorted(proba.columns)].to_numpy())
