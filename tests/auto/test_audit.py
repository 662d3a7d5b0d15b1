import numpy as np
import pytest
from numpy.testing import assert_array_equal

import manyclass as mc
from manyclass.model_selection import search
from tests.support import blobs, tickets


def flipped(y, count, n_classes):
    rows, wrong = np.random.default_rng(1).choice(len(y), count, replace=False), y.copy()
    wrong[rows] = (y[rows] + 1) % n_classes
    return wrong, set(rows.tolist())


def test_disputed_rows_come_least_likely_label_first_and_a_tie_is_no_dispute():
    shares = [[0.4, 0.6, 0], [0.1, 0.5, 0.4], [0.5, 0.5, 0], [0.9, 0.1, 0], [0.3, 0.3, 0.4]]
    found = mc.metrics.audit(["a", "a", "b", "a", "new"], shares, ["a", "b", "c"])
    assert (found.rows.tolist(), found.suggested.tolist()) == ([4, 1, 0], ["c", "b", "b"])
    assert (found.label_probability.tolist(), found.suggested_probability.tolist()) == ([0, 0.1, 0.4], [0.4, 0.5, 0.6])


def test_only_copies_that_differ_in_their_labels_are_duplicates():
    found = mc.metrics.audit([0, 0, 1, 1, 0, 1], np.full((6, 2), 0.5), keys=list("xyxzyx"))
    assert (found.duplicates, len(found.rows)) == ([[0, 2, 5]], 0)


@pytest.mark.parametrize("estimator", ["auto", "kernel-svm"])
@pytest.mark.parametrize("calibrated_rows", [50_000, 100])
def test_flipped_labels_come_first_even_in_folds_that_calibration_did_not_need(estimator, calibrated_rows, monkeypatch):
    monkeypatch.setattr(search, "MAX_JUDGED_ROWS", calibrated_rows)
    monkeypatch.setattr(search, "_SEARCH_ROWS", 100)
    monkeypatch.setattr("manyclass.auto.selection.halving._FEW_ROWS", 0)
    X, y = blobs(500, spread=4)
    wrong, rows = flipped(y, 25, 4)
    found = mc.audit(X, wrong, model=mc.AutoClassifier(estimator))
    assert (found.rows_checked, set(found.rows[:25].tolist())) == (500, rows)
    assert_array_equal(found.suggested[:25], y[found.rows[:25]])
    assert_array_equal(found.labels, wrong[found.rows])


def test_copies_are_found_whatever_their_case_and_spacing_but_not_among_weightless_rows():
    texts, labels = tickets()
    texts, labels = [*texts, f"  {texts[0].upper()} ", texts[1], texts[2]], [*labels, "pin", labels[1], "card"]
    found = mc.audit(texts, labels, sample_weight=[1] * 152 + [0])
    assert (found.duplicates, found.rows.tolist(), found.rows_checked) == ([[0, 150]], [150], 152)


def test_the_model_that_gives_the_settings_stays_unfitted():
    model = mc.AutoClassifier("logistic")
    assert mc.audit(*tickets(30), model=model).rows_checked == 30
    assert not hasattr(model, "classes_")


@pytest.mark.filterwarnings("ignore:.*cannot be held out")
def test_what_cannot_be_audited_is_named():
    with pytest.raises(ValueError, match="No row can be held out"):
        mc.audit(["one", "two"], ["a", "b"])
    with pytest.raises(ValueError, match=r"use metrics\.audit"):
        mc.audit(*blobs(), model=mc.LinearSVM())
    with pytest.raises(ValueError, match="labels will not do"):
        mc.metrics.audit([0, 1], [0, 1])
    with pytest.raises(ValueError, match="keys has shape"):
        mc.metrics.audit([0, 1], np.eye(2), keys=["a"])
