"""Saves a small model of every kind, with its output, as fixtures that later releases must open.

    PYTHONPATH=RELEASE/src python tools/save_fixtures.py tests/fixtures/models/COMMIT [NAME ...]

It uses only the public interface, so that it runs on a checkout of any release.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from PIL import Image

import manyclass as mc

ENCODER = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "encoder"
DECISIONS = "--top 2 --min-precision 0.7 --set-coverage 0.9 --out-of-scope 0.05 --review-cost 0.4"
RANDOM = np.random.default_rng(0)
CODES = np.arange(120) % 4
LABELS, PATHS = np.array(list("abcd"))[CODES], np.array(["p/a", "p/b", "q/c", "q/d"])[CODES]
POINTS = (1.5 * RANDOM.normal(size=(4, 3))[CODES] + RANDOM.normal(size=(120, 3))).round(2)
SETS = [[label, "big"][: 1 + (point[0] > 0)] for label, point in zip(LABELS.tolist(), POINTS, strict=True)]
WORDS = [["card", "lost"], ["pin", "passcode"], ["refund", "money"], ["transfer", "猫"]]
TEXTS = [" ".join([RANDOM.choice(WORDS[code]), *RANDOM.choice(["my", "the", "a", "card"], 4)]) for code in CODES]
COUNTS = RANDOM.poisson(0.05 + 2.0 * (np.arange(300) % 40 == CODES[:, None])) * RANDOM.integers(1, 30, (120, 1))
NUMBERS = pd.DataFrame(POINTS, columns=["x", "y", "z"])
TABLE = NUMBERS.assign(
    y=NUMBERS.y.mask(np.arange(120) % 11 == 1),
    colour=np.array(["red", "green", "blue"])[(CODES + RANDOM.integers(2, size=120)) % 3],
    paid=np.where(RANDOM.random(120) < 0.2 * (CODES + 1), "yes", "no"),
    day=[f"{13 + code:02}/{1 + row % 12:02}/2024" for row, code in enumerate(CODES)],
)
MIXED = TABLE.assign(note=TEXTS)
SEQUENCES = pd.DataFrame(
    {
        name: ["".join(RANDOM.choice(list(letters + 3 * letters[code]), 40)) for code in CODES]
        for name, letters in (("protein", "ACDEFGHIKLMNPQRSTVWY"), ("dna", "ACGT"))
    }
)
PICTURES = [(60 * code + RANDOM.integers(60, size=(4, 4, 3))).astype(np.uint8) for code in CODES[:24]]


def auto(estimator, **params):
    return mc.AutoClassifier(estimator, params=params or None)


def estimators():
    """Each name, with an unfitted model and what to fit it to."""
    on_points = {
        "logistic": mc.LogisticRegression("cv", degree=2),
        "linear-svm": mc.LinearSVM(class_weight={"a": 2}),
        "perceptron": mc.Perceptron(),
        "kernel-svm": mc.KernelSVM(),
        "neighbors": mc.KNeighbors(3, metric="cosine"),
        "discriminant": mc.GaussianDiscriminant("per_class", shrinkage=0.1),
        "one-vs-all": mc.OneVsAll(mc.LogisticRegression()),
        "one-vs-one": mc.OneVsOne(mc.LinearSVM(), combine="wu_lin_weng"),
        "output-codes": mc.OutputCodes(mc.DecisionTree(max_depth=2)),
        "label-tree": mc.LabelTree(branching=2),
        "sequence-kernel": mc.SequenceClassifier(kernel="poly", landmarks=20),
        "calibrated-pairs": mc.Calibrated(mc.KernelSVM(), "pairwise"),
        "calibrated-densities": mc.Calibrated(mc.LinearSVM(), "asymmetric_laplace"),
        "calibrated-tempered": mc.Calibrated(mc.LinearSVM(), "tempered_sigmoid"),
        **{f"calibrated-{own}": mc.Calibrated(mc.LinearSVM(), own) for own in ("isotonic", "matrix", "sigmoid")},
    }
    yield from ((name, model, POINTS, LABELS) for name, model in on_points.items())
    yield "logistic-stream", mc.LogisticRegression(), POINTS, LABELS
    yield "kernel-svm-sparse", mc.KernelSVM(multi_class="one_vs_all"), sp.csr_array(COUNTS), LABELS
    yield "hierarchical", mc.Hierarchical(path_separator="/"), POINTS, PATHS
    yield "calibrated-hierarchical", mc.Calibrated(mc.Hierarchical(mc.LinearSVM(), path_separator="/")), POINTS, PATHS
    yield "multi-label-chain", mc.MultiLabel(mc.LogisticRegression(), chain=True), POINTS, SETS
    yield "multi-label-tree", mc.MultiLabel(mc.LabelTree(branching=2), threshold="tuned"), POINTS, SETS
    yield "robust-regression", mc.RobustRegression(), POINTS, POINTS[:, 0] + CODES
    yield "decision-tree", mc.DecisionTree(), TABLE, LABELS
    yield "neural-network", mc.NeuralNetwork((6, 5), max_iter=40), TABLE, LABELS
    yield "bayes-svm", mc.BayesSVM(), sp.csr_array(COUNTS), LABELS
    yield "naive-bayes", mc.NaiveBayes(), MIXED, LABELS
    yield "table-features", mc.TableFeatures(), TABLE, None
    yield "text-features", mc.TextFeatures(), TEXTS[:5], None
    yield "sentence-embeddings", mc.SentenceEmbeddings("encoder"), TEXTS, None
    yield "auto-counts", auto("auto"), sp.csr_array(COUNTS), LABELS
    yield "auto-images", auto("linear-svm", C=1), PICTURES, LABELS[:24]


def repeated_rows():
    """Rows that repeat by chance, whose classes need both a step and a smooth curve."""
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 10)).round(2)
    scores = 3 * (np.sin(4 * X[:, :1]) > 0) * [1, 0, -1, 0] + 0.6 * X[:, 1:] @ random.normal(size=(9, 4))
    rows = pd.DataFrame(X).add_prefix("x").assign(day=random.choice(TABLE.day, 700))
    labels = np.array(list("abcd"))[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)]
    return rows.assign(label=labels).sample(700, replace=True, random_state=0)


def commands():
    """Each name, with a table and the flags that `train` gets for it."""
    table, texts, mixed = (own.assign(label=LABELS) for own in (TABLE, pd.DataFrame({"text": TEXTS}), MIXED))
    yield "auto-table", table, ""
    yield "auto-text", texts, ""
    yield "auto-file-columns", table.assign(label=np.where(CODES[::-1] + TABLE.index % 50, LABELS, "")), "--ignore z"
    yield "auto-embeddings", texts, "--embeddings encoder"
    yield "auto-sequences", SEQUENCES.assign(label=LABELS), "--estimator linear-svm --max-size 40kB"
    yield "auto-small", mixed, "--estimator logistic --max-size 11kB"
    yield "auto-small-tree", texts, "--estimator label-tree --param branching=2 --max-size 12kB"
    yield "auto-coupled", table, "--estimator kernel-svm"
    yield "auto-tree", mixed, "--estimator decision-tree"
    for name in ("neighbors", "naive-bayes", "perceptron", "kernel-svm"):
        yield f"auto-sparse-{name}", mixed, f"--estimator {name}"
    for name in ("neighbors", "gaussian-discriminant", "one-vs-all", "output-codes"):
        yield f"auto-{name}", table, f"--estimator {name}"
    yield "auto-one-vs-one", table, "--estimator one-vs-one --param estimator=decision-tree --param combine=sum"
    yield "auto-polynomial", table, "--estimator logistic --param degree=2 --param C=1"
    yield "auto-taxonomy", TABLE.assign(label=PATHS), "--path-separator / --estimator hierarchical"
    yield "auto-levels", table.assign(top=[path[0] for path in PATHS]), "--label top --label label"
    yield "auto-chain", table.assign(word=np.arange(120) // 4), "--sequence word --param kernel=linear"
    yield "auto-blend", repeated_rows(), "--order a,b,c,d --metric weighted_kappa --type day=calendar --max-size 70kB"
    yield "auto-label-sets", texts.assign(label=list(map("|".join, SETS))), "--label-separator |"
    yield "auto-profile", mixed, "--estimator logistic --param C=1"
    yield "auto-mapped-sets", texts.assign(label=list(map("|".join, SETS))), "--label-separator | --label-map map.csv"
    yield "table-regression", TABLE.assign(label=POINTS[:, 0] + CODES), "--estimator robust-regression"


def record(path, model, rows, **more):
    """Write the model's output for the first three `rows` beside its file."""
    rows = rows[:3].toarray() if sp.issparse(rows) else rows[:3]
    if isinstance(rows, pd.DataFrame):
        given = {"input": json.loads(rows.to_json(orient="split"))}
        given["input"] = dict(zip(rows.columns, map(list, zip(*given["input"]["data"], strict=True)), strict=True))
    else:
        given = {"pictures" if np.ndim(rows) == 4 else "input": np.asarray(rows).tolist()}
        rows = list(map(Image.fromarray, rows)) if "pictures" in given else rows
    method = next(own for own in ("predict_proba", "decision_function", "transform", "predict") if hasattr(model, own))
    output = getattr(model, method)(rows)
    output = output.toarray() if sp.issparse(output) else output
    found = {"classes": getattr(model, "classes_", np.array([])).tolist(), "output": output.tolist()}
    path.with_suffix(".json").write_text(json.dumps(given | found | more, ensure_ascii=False) + "\n", encoding="utf-8")


def run(line):
    done = subprocess.run([sys.executable, "-m", "manyclass", *line.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def write_inputs():
    """Put the files that the commands name in the current folder."""
    shutil.copytree(ENCODER, "encoder")
    Path("map.csv").write_text(f"from,to\n{SETS[0][0]},renamed\n", encoding="utf-8")


def main(folder, names):
    for name, model, X, y in (own for own in estimators() if own[0] in (names or own[:1])):
        fit = model.partial_fit if name.endswith("stream") else model.fit
        fit(list(map(Image.fromarray, X)) if X is PICTURES else X, y)
        mc.save(model, path := folder / f"{name}.model")
        record(path, model, X)
    for name, table, flags in (own for own in commands() if own[0] in (names or own[:1])):
        table.to_csv("train.csv", index=False)
        table[:3].to_csv("new.csv", index=False)
        path, label = folder / f"{name}.model", "" if "--label " in flags else "--label label"
        run(f"train train.csv -o {path} {label} {flags}")
        asked = {"table-regression": "", "auto-label-sets": "--top 2", "auto-mapped-sets": "--min-precision 0.7"}.get(
            name, DECISIONS
        )
        run(f"predict {path} new.csv -o new.jsonl {asked}")
        rows = list(map(json.loads, Path("new.jsonl").read_text(encoding="utf-8").splitlines()))
        record(path, mc.load(path), table.drop(columns="label"), flags=asked, predictions=rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    destination = Path(sys.argv[1]).resolve()
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_inputs()
        main(destination, sys.argv[2:])
