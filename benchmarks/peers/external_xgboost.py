"""XGBoost in external memory, as a script: TRAIN.csv TEST.csv SECONDS. It prints its accuracy and its rounds.

It reads the file in batches, and boosts until the process has run for so many seconds.
"""

import sys
import tempfile
import time

import psutil
import xgboost
from pyarrow import csv


def _rows(batch):
    return batch.drop_columns("label").to_pandas().to_numpy("float32"), batch["label"].to_numpy()


class _Batches(xgboost.DataIter):
    def __init__(self, path, folder):
        self._path = path
        self.reset()
        super().__init__(cache_prefix=f"{folder}/cache")

    def reset(self):
        self._reader = csv.open_csv(self._path, csv.ReadOptions(block_size=2**23, use_threads=False))

    def next(self, input_data):
        if (batch := next(self._reader, None)) is None:
            return False
        X, y = _rows(batch)
        input_data(data=X, label=y)
        return True


class _Until(xgboost.callback.TrainingCallback):
    def __init__(self, seconds):
        self._end = psutil.Process().create_time() + seconds

    def after_iteration(self, model, epoch, evals_log):
        return time.time() > self._end


def main(train, test, seconds):
    X, y = _rows(csv.read_csv(test))
    params = {"objective": "multi:softmax", "num_class": int(y.max()) + 1, "colsample_bytree": 0.5, "verbosity": 0}
    with tempfile.TemporaryDirectory() as folder:
        rows = xgboost.ExtMemQuantileDMatrix(_Batches(train, folder))
        model = xgboost.train(params, rows, 3000, callbacks=[_Until(float(seconds))])
        del rows
    print((model.inplace_predict(X) == y).mean(), model.num_boosted_rounds())


if __name__ == "__main__":
    main(*sys.argv[1:])
