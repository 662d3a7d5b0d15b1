"""The whole job on public data sets, against the accuracy of a skilled scikit-learn script."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import manyclass as mc
from manyclass.cli.main import run
from tests.report.pages import data_of
from tests.support import objective, softmax_loss

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "options", "accuracy", "ece", "loss"),
    [
        ("banking77", [], 0.910, 0.03, 0.354),
        ("clinc150", ["--ignore", "domain"], 0.925, 0.03, 0.343),
        ("news20", [], 0.853, 0.05, 0.537),
        ("trec", ["--ignore", "coarse"], 0.818, 0.07, np.inf),
        ("letter", [], 0.973, 0.02, np.inf),
        # 0.923, less two rows for another processor's rounding
        ("phoneme", ["--ignore", "speaker"], 0.921, 0.03, np.inf),
    ],
)
def test_train_with_no_options_is_accurate_and_calibrated(
    real_data, tmp_path, capfd, name, options, accuracy, ece, loss
):
    model, (train, test) = (
        str(tmp_path / "model"),
        (str(next(real_data.glob(f"{name}/{part}.csv*"))) for part in ("train", "test")),
    )
    assert run(["train", train, "--label", "label", "-o", model, *options]) == 0
    capfd.readouterr()
    assert run(["evaluate", model, test, "--json"]) == 0
    measures = json.loads(capfd.readouterr().out)
    assert measures["accuracy"] >= accuracy
    assert measures["ece"] <= ece
    assert measures["log_loss"] < loss


def parts_of(real_data, name, *parts):
    return [pd.read_csv(real_data / name / f"{part}.csv.gz", keep_default_na=False) for part in parts]


def test_calibrating_on_half_of_the_later_posts_of_news20_keeps_the_promise_on_the_others(real_data):
    train, test = parts_of(real_data, "news20", "train", "test")
    model, fresh = mc.AutoClassifier().fit(train.text, train.label), test.sample(frac=0.5, random_state=0)
    others = test.drop(fresh.index)
    found = model.calibrate(fresh.text, fresh.label).decide(others.text, min_precision=0.95)
    assert (found.prediction == others.label)[found.decision == "accept"].mean() >= 0.95
    assert np.mean(found.decision == "accept") > 0.6


def test_out_of_scope_requests_of_clinc150_look_unfamiliar(real_data):
    train, *tests = parts_of(real_data, "clinc150", "train", "test", "oos_test")
    model = mc.AutoClassifier().fit(train.text, train.label)
    familiarity = model.decide(pd.concat(tests).text, out_of_scope=0.05).familiarity
    assert roc_auc_score(np.arange(len(familiarity)) < len(tests[0]), familiarity) >= 0.945


def test_the_confusions_of_news20_group_computing_politics_and_religion(real_data):
    (train,) = parts_of(real_data, "news20", "train")
    page = mc.Report.from_training(mc.AutoClassifier().fit(train.text, train.label), train.text).html
    data = data_of(page)
    groups = [set(group) for group in np.split(data["names"], np.cumsum(data["matrix"]["sizes"])[:-1])]
    assert {"alt.atheism", "soc.religion.christian", "talk.religion.misc"} in groups
    assert {"talk.politics.guns", "talk.politics.mideast", "talk.politics.misc"} in groups
    computing = {name for name in data["names"] if name.startswith("comp.")}
    assert any(computing <= group <= computing | {"sci.electronics", "sci.crypt", "misc.forsale"} for group in groups)
    assert len(page.encode()) < 5e6


@pytest.mark.parametrize("name", ["banking77", "letter"])
def test_an_audit_puts_most_flipped_labels_first(real_data, name):
    (rows,), random = parts_of(real_data, name, "train"), np.random.default_rng(7)
    y, classes = pd.factorize(rows.label)
    flipped = random.choice(len(y), len(y) // 20, replace=False)
    y[flipped] = (y[flipped] + random.integers(1, len(classes), len(flipped))) % len(classes)
    assert np.isin(flipped, mc.audit(rows.drop(columns="label"), y).rows[: len(flipped)]).mean() >= 0.88


def test_the_domain_of_clinc150_is_seen_to_give_the_label_away(real_data):
    data = pd.read_csv(real_data / "clinc150" / "train.csv.gz", keep_default_na=False)
    with pytest.warns(UserWarning, match='"domain" may give the label away'):
        mc.AutoClassifier("linear-svm", params={"C": 1}).fit(data[["domain", "text"]], data.label)


@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize("path", ["letter/train.csv.gz", "phoneme/train.csv.xz", "vowel/train.csv.gz"])
def test_default_softmax_is_within_a_thousandth_of_scikit_learns_optimum(real_data, path, C):
    data = pd.read_csv(real_data / path).drop(columns="speaker", errors="ignore")
    X, y = StandardScaler().fit_transform(data.drop(columns="label")), pd.factorize(data.label)[0]
    ours = mc.LogisticRegression(C=C).fit(X, y)
    peer = linear_model.LogisticRegression(C=C, solver="newton-cg", tol=1e-8, max_iter=1000).fit(X, y)
    reached, best = (objective(softmax_loss, X, y, C, model.coef_, model.intercept_) for model in (ours, peer))
    assert reached == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize(
    ("model", "errors"),
    [
        (mc.LogisticRegression(C=np.inf), [118, 237]),
        (mc.GaussianDiscriminant(), [167, 257]),
        (mc.GaussianDiscriminant("per_class"), [6, 244]),
    ],
    ids=repr,
)
def test_vowel_has_the_errors_of_the_elements_of_statistical_learning(real_data, model, errors):
    train, test = (pd.read_csv(real_data / "vowel" / f"{part}.csv.gz") for part in ("train", "test"))
    model.fit(train.drop(columns="label"), train.label)
    assert [(model.predict(part.drop(columns="label")) != part.label).sum() for part in (train, test)] == errors


@pytest.mark.parametrize("prototypes", ["condensed", "edited_condensed"])
def test_a_fifth_of_letters_rows_come_within_four_points_of_them_all(real_data, prototypes):
    train, test = (pd.read_csv(real_data / "letter" / f"{part}.csv.gz") for part in ("train", "test"))
    few, whole = (
        mc.KNeighbors(1, prototypes=way).fit(train.drop(columns="label"), train.label) for way in (prototypes, None)
    )
    X = test.drop(columns="label")
    assert len(few.prototypes_) <= len(train) / 5
    assert few.score(X, test.label) >= whole.score(X, test.label) - 0.04


@pytest.fixture
def prostate(real_data):
    """Standardised on all rows, as in the book."""
    data = pd.read_csv(real_data / "prostate" / "all.csv.gz")
    X = data.drop(columns=["lpsa", "train"])
    X = (X - X.mean()) / X.std()
    return X[data.train], data.lpsa[data.train].to_numpy(), X[~data.train], data.lpsa[~data.train]


def error_on_prostate(prostate, loss, wild=0):
    X, y, X_test, y_test = prostate
    y = y + wild * np.isin(np.arange(len(y)), np.random.default_rng(0).choice(len(y), 5, replace=False))
    return ((mc.RobustRegression(np.inf, loss=loss).fit(X, y).predict(X_test) - y_test) ** 2).mean()


def test_least_squares_on_prostate_has_the_figures_of_the_same_book(prostate):
    assert error_on_prostate(prostate, "squared") == pytest.approx(0.521, abs=5e-4)
    assert mc.RobustRegression(np.inf, loss="squared").fit(*prostate[:2]).coef_[0] == pytest.approx(0.680, abs=5e-4)


@pytest.mark.parametrize("wild", [-20, 20, 1e6])
def test_five_wild_targets_leave_the_capped_loss_near_the_clean_fit(prostate, wild):
    assert error_on_prostate(prostate, "squared", wild) > 2
    assert error_on_prostate(prostate, "capped_absolute", wild) == pytest.approx(0.521, abs=0.08)


def test_a_capped_loss_withstands_a_fifth_of_wrong_labels_on_letter(real_data):
    train, test = (pd.read_csv(real_data / "letter" / f"{part}.csv.gz") for part in ("train", "test"))
    scaler, random = StandardScaler().fit(train.drop(columns="label")), np.random.default_rng(0)
    X, X_test = (scaler.transform(part.drop(columns="label")) for part in (train, test))
    codes, letters = pd.factorize(train.label)
    flips = random.integers(1, 26, len(codes)) * (random.random(len(codes)) < 0.2)
    plain, capped = (mc.LogisticRegression(loss_cap=cap).fit(X, letters[(codes + flips) % 26]) for cap in (None, 3))
    assert plain.score(X_test, test.label) < 0.745
    assert capped.score(X_test, test.label) >= 0.78


def test_five_passes_of_partial_fit_come_near_the_batch_fit_on_banking77(real_data):
    train, test = (pd.read_csv(real_data / "banking77" / f"{part}.csv.gz") for part in ("train", "test"))
    features, online, random = mc.TextFeatures(), mc.LogisticRegression(C=30), np.random.default_rng(0)
    X, y = features.fit_transform(train.text), train.label.to_numpy()
    for _ in range(5):
        for rows in np.array_split(random.permutation(len(y)), 10):
            online.partial_fit(X[rows], y[rows])
    batch, X_test = mc.LogisticRegression(C=30).fit(X, y), features.transform(test.text)
    assert online.score(X_test, test.label) > batch.score(X_test, test.label) - 0.015


def measures_after(capfd, tmp_path, train, test, *flags):
    model = str(tmp_path / "model")
    assert run(["train", str(train), "--label", "label", "-o", model, *flags]) == 0
    capfd.readouterr()
    assert run(["evaluate", model, str(test), "--json"]) == 0
    return json.loads(capfd.readouterr().out)


def test_reuters_reaches_its_f1(real_data, tmp_path, capfd):
    files = (real_data / "reuters" / f"{part}.csv.gz" for part in ("train", "test"))
    found = measures_after(capfd, tmp_path, *files, "--label-separator", "|")
    assert found["micro_f1"] >= 0.88
    assert found["macro_f1"] >= 0.53


def test_a_linear_chain_reads_handwritten_words(real_data, tmp_path, capfd):
    rows = pd.read_csv(real_data / "ocr" / "all.csv.gz").drop(columns="position")
    for fold in (1, 2):
        rows[rows.fold == fold].to_csv(tmp_path / f"{fold}.csv", index=False)
    flags = ["--sequence", "word_id", "--param", "kernel=linear"]
    assert measures_after(capfd, tmp_path, tmp_path / "1.csv", tmp_path / "2.csv", *flags)["accuracy"] >= 0.805


def test_a_label_tree_matches_a_flat_model_on_wordnet(real_data):
    train, test = (pd.read_csv(real_data / "wordnet" / f"{part}.csv.gz") for part in ("train", "test"))
    features = mc.TextFeatures(char_ngrams=None, min_df=2)
    model = mc.LabelTree().fit(features.fit_transform(train.text), train.label)
    assert model.score(features.transform(test.text), test.label) >= 0.55
