"""Boosted trees.

`GradientBoosting()` on a data frame, on the tables of docs/public-data.md, cut to 20,000 rows. Figures
are means over 10 splits under 2,000 rows, and over 3 under 7,000. The peers stop early on a fifth of the training rows,
with a patience of 40, and are not fitted again; we hold out 15% and then learn from it. LightGBM and XGBoost have a
rate of 0.1, a ridge of 1, half the columns and their own handling of categories. XGBoost's time is that of its faster
strategy. CatBoost has its defaults, but one-hot codes up to 15 values and no combinations of categories; it is not run
past 100 classes. Prediction is of 10,000 rows. The summary has geometric means, and its
log-loss leaves out tables where LightGBM's is under 0.07.

Our defaults were chosen on other splits of these tables, and on 17 other tables.
"""

from functools import partial

import numpy as np

import manyclass as mc
from benchmarks.harness import best_time, in_turns, timed
from benchmarks.peers.boosters import CatBoost, LightGBM, XGBoost
from benchmarks.rows import Row, Side, bold, both, times
from benchmarks.tabular import accuracy_and_loss, frames, geometric_mean, splits

FIT, ACCURACY, LOSS, PREDICT = range(4)
_BATCH, _MAX_CATBOOST_CLASSES, _MANY_CLASSES, _NEARLY_NO_LOSS = 10_000, 100, 9, 0.07


def _measured(X, X_test, y, y_test):
    """For each library: the seconds to fit, the accuracy, the log-loss, and the seconds to predict."""
    ours, batch = mc.GradientBoosting(n_jobs=1), X_test.iloc[np.arange(_BATCH) % len(X_test)]
    peers = {"LightGBM": LightGBM(X, y)} | ({"CatBoost": CatBoost(X, y)} if y.max() < _MAX_CATBOOST_CLASSES else {})
    us, light = in_turns(partial(ours.fit, X, y), peers["LightGBM"].fit, most_rounds=3, enough_seconds=1)
    quality = accuracy_and_loss(ours.predict_proba(X_test), y_test)
    found = {"ours": (us.seconds, *quality, best_time(partial(ours.predict_proba, batch)))}
    for name, peer in peers.items():
        seconds = light.seconds if name == "LightGBM" else timed(peer.fit)[0]
        quality, predict = (
            accuracy_and_loss(peer.predict(peer.prepared(X_test)), y_test),
            partial(peer.predict, peer.prepared(batch)),
        )
        found[name] = seconds, *quality, min(timed(predict)[0] for _ in range(1 + (seconds < 3)))
    return found | {"XGBoost": (min(timed(XGBoost(X, y, strategy).fit)[0] for strategy in XGBoost.STRATEGIES),)}


def _row(name, n_classes, results):
    ours, light, cat = results["ours"], results["LightGBM"], results.get("CatBoost")
    figures = {
        "log-loss": both(ours[LOSS], light[LOSS], "{:.3f}".format),
        "CatBoost's accuracy, log-loss": ""
        if cat is None
        else f"{100 * cat[ACCURACY]:.1f}, {bold(f'{cat[LOSS]:.3f}', cat[LOSS] < ours[LOSS] - 5e-4)}",
        "faster than CatBoost": "" if cat is None else times(cat[FIT] / ours[FIT]),
        "than XGBoost": times(results["XGBoost"][FIT] / ours[FIT]),
        "predicts faster than LightGBM, CatBoost": ", ".join(
            bold(times(peer[PREDICT] / ours[PREDICT]), peer[PREDICT] < ours[PREDICT])
            for peer in (light, cat)
            if peer is not None
        ),
    }
    best = max(peer[ACCURACY] for peer in (light, cat) if peer is not None)
    targets = {"within 1 point of both": ours[ACCURACY] >= best - 0.01}
    sides = Side(ours[FIT], ours[ACCURACY]), Side(light[FIT], light[ACCURACY])
    return Row(f"{name}, {n_classes} classes", *sides, "LightGBM", figures=figures, targets=targets).aiming(2)


def _summary(tables):
    def ratio(peer, figure, has=lambda n_classes, results: True):
        chosen = (results for n_classes, results in tables if peer in results and has(n_classes, results))
        return geometric_mean(results[peer][figure] / results["ours"][figure] for results in chosen)

    speeds = {
        "fit": ("LightGBM", ratio("LightGBM", FIT), 10),
        f"fit, from {_MANY_CLASSES} classes": ("LightGBM", ratio("LightGBM", FIT, lambda n, _: n >= _MANY_CLASSES), 20),
    }
    rows = [
        *speeds.items(),
        *(("fit", (peer, ratio(peer, FIT), aim)) for peer, aim in (("CatBoost", 30), ("XGBoost", 10))),
    ]
    rows += [("predict", (peer, ratio(peer, PREDICT), aim)) for peer, aim in (("LightGBM", 10), ("CatBoost", 1))]
    for job, (peer, faster, aim) in rows:
        yield Row(peer_name=peer, job=job, faster=faster, table="Over all tables:").aiming(aim)
    for peer, aim in (("LightGBM", 0.96), ("CatBoost", 0.99)):
        loss = 1 / ratio(peer, LOSS, lambda _, results: results["LightGBM"][LOSS] > _NEARLY_NO_LOSS)
        figures = {"ours over theirs": f"{loss:.3f}"}
        yield Row(
            peer_name=peer, job="log-loss", figures=figures, targets={str(aim): loss <= aim}, table="Over all tables:"
        )


def run():
    tables = []
    for name, rows in frames():
        runs = [(split[2].max() + 1, _measured(*split)) for split in splits(rows)]
        results = {library: np.mean([own[library] for _, own in runs], axis=0) for library in runs[0][1]}
        tables.append((runs[0][0], results))
        yield _row(name, *tables[-1])
    yield from _summary(tables)
