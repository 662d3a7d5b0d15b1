"""LightGBM, CatBoost and XGBoost on one thread. Each stops early on a fifth of the rows, and is not fitted again."""

import time

import catboost
import lightgbm
import pandas as pd
import xgboost
from sklearn.model_selection import train_test_split

_ROUNDS, _PATIENCE = 3000, 40


class Booster:
    """Splits and converts the rows beforehand, so that `fit` and `predict` time the library alone."""

    def __init__(self, X, y):
        self.X, self.X_val, self.y, self.y_val = train_test_split(
            self.prepared(X), y, test_size=0.2, stratify=y, random_state=0
        )

    def prepared(self, X):
        return X

    def predict(self, prepared):
        return self.model.predict_proba(prepared)


class LightGBM(Booster):
    is_stopped = False

    def fit(self, max_seconds=float("inf"), class_weight=None):
        started = time.perf_counter()

        def stop_when_late(state):
            if time.perf_counter() - started > max_seconds:
                self.is_stopped = True
                raise lightgbm.callback.EarlyStopException(state.iteration, state.evaluation_result_list)

        self.model = lightgbm.LGBMClassifier(
            n_estimators=_ROUNDS, learning_rate=0.1, reg_lambda=1, colsample_bytree=0.5, n_jobs=1, verbose=-1
        ).set_params(class_weight=class_weight)
        callbacks = [lightgbm.early_stopping(_PATIENCE, verbose=False), stop_when_late]
        self.model.fit(self.X, self.y, eval_X=self.X_val, eval_y=self.y_val, callbacks=callbacks)


class CatBoost(Booster):
    def prepared(self, X):
        self.categories = [name for name in X if isinstance(X[name].dtype, pd.CategoricalDtype)]
        return X.assign(**{name: X[name].cat.add_categories("(none)").fillna("(none)") for name in self.categories})

    def fit(self):
        self.model = catboost.CatBoostClassifier(
            one_hot_max_size=15, max_ctr_complexity=1, thread_count=1, verbose=0, allow_writing_files=False
        )
        validation = self.X_val, self.y_val
        self.model.fit(self.X, self.y, self.categories, eval_set=validation, early_stopping_rounds=_PATIENCE)

    def predict(self, prepared):
        return self.model.predict_proba(prepared, thread_count=1)


class XGBoost(Booster):
    STRATEGIES = ("one_output_per_tree", "multi_output_tree")

    def __init__(self, X, y, strategy):
        if strategy == "multi_output_tree":  # which takes no categories
            X = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
        super().__init__(X, y)
        self.model = xgboost.XGBClassifier(
            n_estimators=_ROUNDS,
            learning_rate=0.1,
            colsample_bytree=0.5,
            enable_categorical=True,
            multi_strategy=strategy,
            early_stopping_rounds=_PATIENCE,
            n_jobs=1,
        )

    def fit(self):
        self.model.fit(self.X, self.y, eval_set=[(self.X_val, self.y_val)], verbose=False)
