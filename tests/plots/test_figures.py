"""What is drawn is read back from the axes, and compared with an independent answer."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, roc_auc_score

import manyclass as mc
from tests.support import drawn_from

PLOTS = [mc.plots.acceptance, mc.plots.precision_recall, mc.plots.reliability, mc.plots.roc, mc.plots.score_densities]
PROBABILITIES = softmax(np.random.default_rng(0).normal(size=(900, 10)) * np.linspace(0.5, 3, 10), axis=1)
Y = drawn_from(PROBABILITIES)


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("label", [None, 9])
def test_reliability_has_the_points_of_scikit_learn_and_wilsons_intervals(ax, label):
    chances = PROBABILITIES.max(axis=1) if label is None else PROBABILITIES[:, label]
    came_true = np.equal(Y, PROBABILITIES.argmax(axis=1) if label is None else label)
    line, _, (bars,) = mc.plots.reliability(Y, PROBABILITIES, label=label, n_bins=5, ax=ax).containers[0]
    assert_allclose(np.array(line.get_data(), float)[::-1], calibration_curve(came_true, chances, n_bins=5))
    last = came_true[chances > 0.8]
    assert_allclose(
        bars.get_segments()[-1][:, 1], stats.binomtest(last.sum(), len(last)).proportion_ci(method="wilson")
    )


def test_acceptance_is_the_running_precision(ax):
    shares, precision = mc.plots.acceptance(Y, PROBABILITIES, ax=ax).lines[0].get_data()
    is_right = np.equal(PROBABILITIES.argmax(axis=1), Y)[np.argsort(-PROBABILITIES.max(axis=1))]
    assert_allclose(precision, [is_right[: round(900 * share)].mean() for share in shares])
    assert shares[-1] == 1


@pytest.mark.parametrize(
    ("plot", "name", "measure"),
    [(mc.plots.roc, "area", roc_auc_score), (mc.plots.precision_recall, "average", average_precision_score)],
)
def test_curves_are_of_the_hardest_classes_and_state_their_areas(ax, plot, name, measure):
    sides = [(np.equal(Y, code), PROBABILITIES[:, code]) for code in range(10)]
    hardest = np.argsort([roc_auc_score(*side) for side in sides])[:8]
    assert legend(plot(Y, PROBABILITIES, ax=ax)) == [f'"{k}" ({name} {measure(*sides[k]):.3f})' for k in hardest]


def test_densities_are_those_fitted_to_each_side(ax):
    scores = np.log(PROBABILITIES)
    lines = mc.plots.score_densities(Y, scores, label=9, method="gaussian", ax=ax).lines
    for line, rows in zip(lines, (Y == 9, Y != 9), strict=True):
        assert_allclose(line.get_ydata(), stats.norm.pdf(line.get_xdata(), *stats.norm.fit(scores[rows, 9])))


@pytest.mark.parametrize("plot", PLOTS)
def test_labels_stay_text_and_two_rows_are_enough(plot):
    names, page = [r"$\broken{$", "_hidden"], io.BytesIO()
    figure = plot(names, [[0.9, 0.1], [0.4, 0.6]], ax=Figure().subplots()).figure
    figure.savefig(page, format="png", dpi=20)
    assert page.getvalue().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        (mc.plots.roc, {"labels": [11]}, "no class"),
        (mc.plots.reliability, {"n_bins": 0}, "n_bins"),
        (mc.plots.score_densities, {"method": "gauss"}, "gaussian"),
        (mc.plots.precision_recall, {"sample_weight": np.equal(Y, 0)}, "rows of its own, and rows of others"),
    ],
)
def test_what_cannot_be_drawn_is_refused(ax, plot, options, message):
    with pytest.raises(ValueError, match=message):
        plot(Y, PROBABILITIES, ax=ax, **options)
