import importlib
import json
import pickle
import pkgutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import manyclass as mc
from manyclass.format.archive import write_archive
from manyclass.format.schema import IMPORTED, Schema, adding
from tests.support import blobs, recorded_input, tickets

FIXTURES = Path(__file__).parents[1] / "fixtures"


def output_of(model, X):
    methods = "predict_proba", "decision_function", "transform", "predict"
    result = getattr(model, next(name for name in methods if hasattr(model, name)))(X)
    return result.toarray() if hasattr(result, "toarray") else result


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("models/*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_model_saved_by_an_earlier_release_gives_its_recorded_output(path, tmp_path):
    recorded = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    encoder = FIXTURES / recorded.get("encoder", "encoder")
    model = mc.load(path, embeddings=encoder)
    X = recorded_input(recorded)
    assert_allclose(output_of(model, X), recorded["output"], atol=1e-6)
    assert getattr(model, "classes_", np.array([])).tolist() == recorded["classes"]
    mc.save(model, tmp_path / "again")
    assert_array_equal(output_of(mc.load(tmp_path / "again", embeddings=encoder), X), output_of(model, X))


def test_an_encoder_that_is_now_refused_serves_only_the_models_that_were_trained_with_it():
    """`auto-ignored-steps` was saved while its dense step, settings, spaces and file of weights went unheeded."""
    with pytest.raises(ValueError, match="Dense"):
        mc.SentenceEmbeddings(FIXTURES / "encoder-with-more-steps").fit()


def test_every_declared_class_has_a_fixture():
    for module in pkgutil.walk_packages(mc.__path__, "manyclass."):
        if "schema = Schema(" in Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8"):
            importlib.import_module(module.name)
    indexes = "".join(zipfile.ZipFile(path).read("model.json").decode() for path in FIXTURES.glob("models/*/*.model"))
    assert len(IMPORTED) > 60
    assert [tag for tag in IMPORTED if f'"tag": "{tag}"' not in indexes] == []


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    mc.save(mc.AutoClassifier().fit(*tickets(30)), path)
    return path


def test_parameters_keep_their_types(tmp_path):
    models = [
        mc.LinearSVM(C=np.float32(2), class_weight={0: 2, np.int64(1): 0.5}).fit(*blobs()),
        mc.TextFeatures(char_ngrams=(3, 4)).fit(["some text"]),
    ]
    for model in models:
        mc.save(model, tmp_path / "model")
        assert mc.load(tmp_path / "model").get_params() == model.get_params()


CELLS = [
    st.floats(-1e6, 1e6) | st.none(),
    st.sampled_from(["red", "", "é\n", "=1", "NA"]),
    st.sampled_from(["1.234,5", "2,5", "7", "n/a"]),
    st.sampled_from(["31/01/2024", "13/02/2024 10:30", ""]),
    st.lists(st.sampled_from(["card", "pin", "lost", "猫"]), min_size=4, max_size=6).map(" ".join),
]
LABELS = (
    st.lists(st.text(max_size=3), min_size=2, max_size=3, unique=True) | st.just([-1, 2**40]) | st.just([True, False])
)


@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    st.lists(st.sampled_from(CELLS), min_size=1, max_size=3).flatmap(
        lambda own: st.lists(st.tuples(*own), min_size=12, max_size=12)
    ),
    LABELS,
    st.sampled_from(["logistic", "linear-svm", "decision-tree", "naive-bayes", "neighbors", "kernel-svm"]),
)
def test_any_model_predicts_the_same_after_saving_and_loading(tmp_path, rows, labels, estimator):
    X = pd.DataFrame(rows).add_prefix("x").assign(size=np.arange(12) / 7)
    model = mc.AutoClassifier(estimator).fit(X, labels * (12 // len(labels)))
    mc.save(model, tmp_path / "model")
    loaded = mc.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.predict(X).tolist() == model.predict(X).tolist()


def test_every_flipped_byte_and_every_truncation_is_noticed(tmp_path):
    path = tmp_path / "model"
    mc.save(mc.LinearSVM().fit(*blobs(n_features=2)), path)
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x20]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|not a manyclass model"):
                mc.load(path)


def test_a_pickle_is_refused_without_being_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (tmp_path / "model").write_bytes(pickle.dumps(Touches()))
    with pytest.raises(ValueError, match="not a manyclass model"):
        mc.load(tmp_path / "model")
    assert not (tmp_path / "touched").exists()


def contents(path):
    """Also shows that NumPy alone can read the file."""
    with np.load(path) as stored:
        return json.loads(stored["model.json"]), {f"{n}.npy": stored[n] for n in stored if n != "model.json"}


def test_any_array_of_the_wrong_shape_type_or_range_is_refused_despite_a_valid_seal(saved, tmp_path):
    index, arrays = contents(saved)
    for name, array in arrays.items():
        wrong = [array[:-1], array[None], array.astype(np.complex64)]
        if array.dtype.kind in "fi":
            wrong.append(np.full_like(array, np.nan if array.dtype.kind == "f" else 99))
        for replacement in wrong:
            write_archive(tmp_path / "model", index, arrays | {name: replacement})
            with pytest.raises(ValueError, match="damaged"):
                mc.load(tmp_path / "model")


def test_packed_arrays_that_do_not_fit_each_other_are_refused(tmp_path):
    index, arrays = contents(FIXTURES / "models" / "a21a6f3" / "auto-sequences.model")
    names = index["model"]["state"]["estimator_"]["state"]["coef_"]
    levels, codes = (arrays[names[part]] for part in ("levels", "codes"))
    wrong = {"levels": [levels[:-1], levels[None], levels + np.inf], "codes": [codes.astype(int) - 1, codes[1:]]}
    for part, replacement in ((name, own) for name in wrong for own in wrong[name]):
        write_archive(tmp_path / "model", index, arrays | {names[part]: replacement})
        with pytest.raises(ValueError, match="damaged"):
            mc.load(tmp_path / "model")


def places(node):
    for key in range(len(node)) if isinstance(node, list) else list(node):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_any_change_to_the_index_gives_a_clear_error_or_a_working_model(saved, tmp_path):
    (index, arrays), refused = contents(saved), 0
    for node, key in list(places(index)):
        original = node[key]
        for node[key] in (None, -1, "0.npy", [], {}):
            write_archive(tmp_path / "model", index, arrays)
            try:
                assert mc.load(tmp_path / "model").predict_proba(["lost card"]).sum() == pytest.approx(1)
            except mc.utils.errors.InputError:
                refused += 1
        node[key] = original
    assert refused > 200


@pytest.mark.parametrize(
    "name",
    [
        *("auto-coupled", "auto-tree", "neighbors", "naive-bayes", "discriminant", "one-vs-one", "output-codes"),
        *("label-tree", "hierarchical", "multi-label-chain", "multi-label-tree", "sequence-kernel", "auto-chain"),
        *(path.stem for path in sorted(FIXTURES.glob("models/*/*calibrated*.model"))),
    ],
)
def test_no_array_of_any_model_can_lead_a_kernel_astray(name, tmp_path):
    path = FIXTURES / "models" / "a21a6f3" / f"{name}.model"
    (index, arrays), X, refused = contents(path), json.loads(path.with_suffix(".json").read_text())["input"], 0
    for key, array in arrays.items():
        flat = array.reshape(-1)
        numbers = [np.full_like(array, value) for value in (-1, 0, 99)] if array.dtype.kind == "i" else []
        for replacement in (array[:-1], array[..., :0], array[None], flat[::-1].reshape(array.shape), *numbers):
            write_archive(tmp_path / "model", index, arrays | {key: replacement})
            try:
                model = mc.load(tmp_path / "model")
                with np.errstate(all="ignore"):
                    assert len(model.predict(pd.DataFrame(X) if isinstance(X, dict) else X)) == 3
            except mc.utils.errors.InputError:
                refused += 1
    assert refused > 2 * len(arrays)


def test_a_version_that_no_release_wrote_and_a_key_that_no_field_has_are_refused(saved, tmp_path):
    index, arrays = contents(saved)
    renamed = {"state": index["model"]["state"] | {"calibrator": None}}
    for change, message in (({"version": 6}, "no release wrote version 6 of auto"), (renamed, 'no field "calibrator"')):
        write_archive(tmp_path / "model", index | {"model": index["model"] | change}, arrays)
        with pytest.raises(ValueError, match=message):
            mc.load(tmp_path / "model")


def test_upgrades_run_in_order_from_the_version_of_the_record():
    schema = Schema("tag", 5, {}, {3: lambda state: {"b": state["a"] + 1}, 1: adding(a=1)})
    assert [schema.upgraded(*old) for old in (({}, 1), ({"a": 7}, 3), ({"b": 0}, 5))] == [{"b": 2}, {"b": 8}, {"b": 0}]


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    index, arrays = contents(saved)
    for newer in (index | {"version": 3}, index | {"model": index["model"] | {"tag": "future"}}):
        write_archive(tmp_path / "model", newer, arrays)
        with pytest.raises(ValueError, match="newer manyclass"):
            mc.load(tmp_path / "model")


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(ValueError, match=r"Pipeline cannot be saved.*pickle"):
        mc.save(make_pipeline(mc.LinearSVM()).fit(*blobs()), path)
    with pytest.raises(NotFittedError):
        mc.save(mc.AutoClassifier(), path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("labels", [[2**70, 2**70 + 1], np.array(["a", "b"], "T"), np.array([b"a", b"b"])])
def test_labels_of_unusual_types_are_saved(tmp_path, labels):
    mc.save(mc.LinearSVM().fit([[0], [1]], labels), tmp_path / "model")
    assert mc.load(tmp_path / "model").predict([[0], [1]]).tolist() == list(labels)
