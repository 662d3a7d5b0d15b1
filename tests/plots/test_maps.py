"""The matrix, the dendrogram, the path and the regions, read back from the axes."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.neighbors import KNeighborsClassifier

import manyclass as mc
from tests.support import AWKWARD_NAMES, blobs

NAMES = ["cat", "car", "dog", "van"]
COUNTS = np.array([[8, 0, 2, 0], [0, 15, 0, 5], [3, 0, 7, 0], [0, 4, 1, 5]])


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.mark.parametrize("shares", [False, True])
def test_each_cell_lies_under_its_names_and_the_groups_are_framed(ax, shares):
    mc.plots.confusion_matrix(COUNTS, NAMES, shares=shares, ax=ax)
    order = [NAMES.index(name) for name in texts(ax.get_yticklabels())]
    expected = 100 * COUNTS / COUNTS.sum(axis=1, keepdims=True) if shares else COUNTS
    assert texts(ax.get_xticklabels()) == texts(ax.get_yticklabels())
    assert_allclose(sum(image.get_array().filled(0) for image in ax.images), expected[order][:, order])
    assert sorted(sorted(order[frame.get_x() :][: frame.get_width()]) for frame in ax.patches) == [[0, 2], [1, 3]]


def test_thousands_of_classes_are_pooled_into_pixels_and_no_row_is_lost(ax):
    counts = 3 * sp.eye_array(2000) + sp.eye_array(2000, k=1)
    images = [image.get_array() for image in mc.plots.confusion_matrix(counts, ax=ax).images]
    assert [(image.shape, image.sum()) for image in images] == [((300, 300), 6000), ((300, 300), 1999)]
    assert len(mc.plots.dendrogram(counts, ax=Figure().subplots()).collections[0].get_segments()) == 1999


def test_the_dendrogram_is_the_one_that_scipy_draws(ax):
    confusion = mc.metrics.Confusion(COUNTS, NAMES)
    theirs = hierarchy.dendrogram(confusion.clusters().linkage, labels=NAMES, no_plot=True)
    brackets = mc.plots.dendrogram(confusion, ax=ax).collections[0].get_segments()
    assert texts(ax.get_yticklabels()) == theirs["ivl"]
    assert_allclose(
        sorted([*bracket[:, 0], *(10 * bracket[:, 1] + 5)] for bracket in brackets),
        sorted([*heights, *places] for heights, places in zip(theirs["dcoord"], theirs["icoord"], strict=True)),
    )


@pytest.mark.parametrize(("n_classes", "label"), [(4, None), (4, 2), (2, 0), (2, 1)])
def test_the_path_has_each_features_weights(ax, n_classes, label):
    path = mc.LogisticRegression(l1_ratio=1).path(*blobs(n_classes=n_classes), Cs=6)
    coefs = path.coefs if n_classes > 2 or label is None else np.hstack([-path.coefs, path.coefs])
    expected = np.linalg.norm(coefs, axis=1) if label is None else coefs[:, label]
    lines = mc.plots.regularization_path(path, list("abcdef"), label=label, ax=ax).lines
    assert len(lines) == expected.any(axis=0).sum() > 0
    for line in lines:
        assert_allclose(line.get_data(), [path.Cs, expected[:, "abcdef".index(line.get_label()[1])]], rtol=1e-6)


def colours_under_the_points(ax):
    """For each class's points: their own colour, and that of the region under each."""
    (image,), found = ax.images, []
    (left, right, bottom, top), pixels = image.get_extent(), np.asarray(image.get_array())
    for points in ax.collections:
        steps = ((np.asarray(points.get_offsets()) - [left, bottom]) / [right - left, top - bottom] * 199).round()
        found.append((points.get_facecolor()[0, :3], pixels[*steps.astype(int).T[::-1], :3]))
    return found


@pytest.mark.parametrize(("n_features", "columns"), [(2, None), (2, (1, 0)), (3, None)])
def test_well_parted_classes_lie_in_regions_of_their_own_colour(ax, n_features, columns):
    X, y = blobs(n_features=n_features, n_classes=3, spread=30)
    mc.plots.decision_regions(KNeighborsClassifier().fit(X, y), X, y, columns=columns, ax=ax)
    assert texts(ax.get_legend().get_texts()) == ['"0"', '"1"', '"2"']
    for own, under in colours_under_the_points(ax):
        assert_array_equal(under, np.tile(own, (80, 1)))


def test_a_frames_other_columns_stay_at_their_usual_value(ax):
    class Listener:
        def predict(self, rows):
            self.rows = rows
            return np.where(rows.width > 2, "wide", "narrow")

    frame = pd.DataFrame({"kind": list("abb"), "width": [1, 2, 3], "age": [5, 90, 7], "height": [3.0, 1, 2]})
    mc.plots.decision_regions(model := Listener(), frame, columns=("width", "height"), ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("width", "height")
    assert model.rows[["kind", "age"]].drop_duplicates().to_numpy().tolist() == [["b", 7]]


@pytest.mark.filterwarnings("error::UserWarning")  # as when a layout collapses
@pytest.mark.parametrize("plot", ["confusion_matrix", "dendrogram", "regularization_path", "decision_regions"])
def test_awkward_names_stay_text_within_the_figure(ax, plot):
    X, y = blobs(n_features=8, n_classes=8)
    frame, labels = pd.DataFrame(X, columns=AWKWARD_NAMES), np.array(AWKWARD_NAMES)[y]
    if plot == "regularization_path":
        path = mc.LogisticRegression().path(frame, labels, Cs=3)
        mc.plots.regularization_path(path, label=AWKWARD_NAMES[3], ax=ax)
    elif plot == "decision_regions":
        model = mc.LogisticRegression().fit(frame, labels)
        mc.plots.decision_regions(model, frame, labels, columns=(3, 5), ax=ax)
    else:
        getattr(mc.plots, plot)(np.eye(8) + 1, AWKWARD_NAMES, ax=ax)
    ax.figure.savefig(io.BytesIO(), format="png")
    drawn, frame_box = ax.get_tightbbox(), ax.figure.bbox.padded(1)
    assert frame_box.contains(*drawn.min)
    assert frame_box.contains(*drawn.max)
    assert ax.bbox.width > 0.25 * frame_box.width


def test_what_cannot_be_drawn_is_named(ax):
    X, y = blobs()
    model, words = mc.LogisticRegression().fit(X, y), pd.DataFrame({"word": list("abc"), "size": [1, 2, 3]})
    for draw, message in [
        (lambda: mc.plots.confusion_matrix(COUNTS[:3], ax=ax), "square"),
        (lambda: mc.plots.dendrogram(COUNTS, NAMES[:3], ax=ax), "a different label for each"),
        (lambda: mc.plots.regularization_path(model, ax=ax), "LogisticRegression.path"),
        (lambda: mc.plots.regularization_path(model.path(X, y, Cs=2), label=9, ax=ax), "no class"),
        (lambda: mc.plots.regularization_path(model.path(X, y, Cs=2), ["one"], ax=ax), "1 feature_names for 6"),
        (lambda: mc.plots.decision_regions(model, X, columns=(0, 0), ax=ax), "two different columns"),
        (lambda: mc.plots.decision_regions(model, X, columns=(0, 6), ax=ax), "no column"),
        (lambda: mc.plots.decision_regions(model, X, y[:5], ax=ax), "240 rows but 5 labels"),
        (lambda: mc.plots.decision_regions(model, words, ax=ax), '"word" does not hold finite numbers'),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()
