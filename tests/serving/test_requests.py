import base64
import io
import json
import logging

import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

import manyclass as mc
from manyclass.runtime.answers import Answerer
from manyclass.serving.settings import MAX_BODY_BYTES
from manyclass.utils.errors import InputError
from manyclass.workflows.options import DecisionFlags
from tests.deployed import new_rows, records_of
from tests.runtime.test_predictor import FIXTURES, PREDICTED, RECORDS, as_in_a_file, options_of, rows_of
from tests.serving.conftest import client_of
from tests.support import blobs, recorded_input

pytestmark = pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
ROW = records_of(new_rows())[0]
RELEASED = FIXTURES / "models" / "a21a6f3"


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (own.name.removeprefix("manyclass_"), *own.labels.values()): own.value for f in families for own in f.samples
    }


def predictions(client, *rows, **others):
    response = client.post("/predict", json={"rows": rows, **others})
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


@pytest.fixture(scope="module")
def tables(table_model):
    return client_of(table_model, decisions=DecisionFlags(min_precision=0.8), top=2)


@pytest.mark.parametrize("path", PREDICTED, ids=lambda path: path.stem)
def test_every_kind_of_released_model_gives_the_fields_that_predict_wrote(path):
    record, options = RECORDS[path], options_of(RECORDS[path])
    top, encoder = options.pop("top", 1), str(FIXTURES / "encoder")
    client = client_of(path.with_suffix(".model"), top=top, decisions=DecisionFlags(**options), embeddings=encoder)
    found = list(map(as_in_a_file, predictions(client, *rows_of(record))))
    assert found == [pytest.approx(fields, abs=1e-6) for fields in record["predictions"]]
    request = client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
    assert client.post("/predict", json=request["content"]["application/json"]["example"]).status_code == 200


def test_rows_get_the_predictors_answers_alone_or_together(tables, table_model):
    rows = records_of(new_rows())
    wanted = [pytest.approx(own) for own in mc.Predictor(table_model, min_precision=0.8, top=2).predict(rows)]
    assert predictions(tables, *rows) == wanted == [predictions(tables, row)[0] for row in rows]
    assert predictions(tables) == []


def test_keys_may_differ_from_row_to_row_in_case_and_in_what_is_extra(tables):
    shouted = {f"{name.upper()} ": cell for name, cell in ROW.items()}
    assert predictions(tables, shouted, ROW | {"id": {"of": [1]}}, ROW) == predictions(tables, ROW) * 3


def test_texts_and_records_may_be_mixed_and_explained(text_model):
    first, second = predictions(client_of(text_model), "my pin", {"text": "my pin"}, explain=True)
    (wanted,) = mc.load(text_model).explain(["my pin"])
    assert first == second
    assert (first["prediction"], first["runner_up"]) == (wanted.prediction, wanted.runner_up)
    assert first["explanation"].startswith(wanted.features[0][0])


@pytest.mark.parametrize("n_before", [0, 2])
@pytest.mark.parametrize(
    ("row", "column"),
    [
        (ROW | {"amount": "plenty"}, "amount"),
        (ROW | {"far": 1e300}, "far"),
        (ROW | {"when": "some day"}, "when"),
        (ROW | {"is_new": "perhaps"}, "is_new"),
        (ROW | {"colour": {"hue": 3}}, "colour"),
        ({name: cell for name, cell in ROW.items() if name != "code"}, "code"),
        ("a text", None),
        (None, None),
    ],
)
def test_a_bad_row_gets_a_422_that_names_it_and_its_column(tables, row, column, n_before):
    response = tables.post("/predict", json={"rows": [ROW] * n_before + [row]})
    found = response.json()
    assert (response.status_code, found["row"], found.get("column")) == (422, n_before, column)
    assert f"row {n_before}" in found["error"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "not JSON"),
        (b'{"rows": [NaN]}', 400, "null"),
        (b'{"rows": ["\xe9"]}', 400, "UTF-8"),
        (b"[" * 10**5, 400, "not JSON"),
        (b'["a text"]', 422, '{"rows"'),
        (b'{"rows": [], "explian": true}', 422, "explian"),
        (b'{"rows": [], "explain": "no"}', 422, "true or false"),
        (b'{"rows": [' + b'{"a":' * 1000 + b"1" + b"}" * 1000 + b"]}", 422, "row 0"),
        (json.dumps({"rows": [1] * 10_001}).encode(), 413, "10,000 rows"),
        (b" " * (MAX_BODY_BYTES + 1), 413, "8 MB"),
    ],
    ids=range(10),
)
def test_a_bad_body_is_refused_with_its_cause(tables, body, status, words):
    response = tables.post("/predict", content=body)
    assert response.status_code == status
    assert words in response.json()["error"]


def test_a_body_of_no_stated_length_is_limited_too(tables):
    assert tables.post("/predict", content=iter([b" " * MAX_BODY_BYTES, b"{}"])).status_code == 413


def test_the_metrics_count_requests_classes_decisions_and_rows_out_of_range(table_model):
    client = client_of(table_model, decisions=DecisionFlags(min_precision=0.8))
    response = client.post("/predict", json={"rows": [ROW | {"far": -5}]}).json()
    assert '"far"' in response["warnings"][0]
    found = response["predictions"] + predictions(client, ROW, ROW | {"far": None, "count": 1e6})
    client.post("/predict", json={})
    counts = samples(client)
    assert [counts["requests_total", status] for status in ("200", "422")] == [2, 1]
    assert counts["request_seconds_count",] == counts["request_seconds_bucket", "+Inf"] == counts["rows_total",] == 3
    assert (counts["rows_out_of_range_total",], counts["cells_out_of_range_total", "count"]) == (2, 1)
    for name, field in (("predictions_total", "prediction"), ("decisions_total", "decision")):
        values = [own[field] for own in found]
        assert {key[1]: n for key, n in counts.items() if key[0] == name} == {own: values.count(own) for own in values}


def test_a_class_of_any_name_stays_one_label_of_a_metric(tmp_path):
    name = 'a"} 1\nfake_total{x="\\'
    mc.save(
        mc.AutoClassifier("logistic").fit(["card", "my card", "pin", "my pin"], [name, name, "b", "b"]), tmp_path / "m"
    )
    predictions(client := client_of(tmp_path / "m"), "card")
    assert samples(client)["predictions_total", name] == 1


def test_a_token_guards_all_that_tells_of_the_model(text_model):
    client = client_of(text_model, token="sesame")
    for header, status in {"": 401, "Bearer sesam": 401, "Basic sesame": 401, "bearer sesame": 200}.items():
        headers = {"authorization": header, "host": "models.example"}
        assert client.post("/predict", json={"rows": ["pin"]}, headers=headers).status_code == status
        assert [client.get(path, headers=headers).status_code for path in ("/metrics", "/openapi.json")] == [status] * 2
    assert [client.get(path).status_code for path in ("/health", "/docs")] == [200, 200]


def test_without_a_token_it_answers_only_to_a_name_of_loopback(text_model):
    client = client_of(text_model)
    hosts = {"127.0.0.1:80": 200, "[::1]:80": 200, "LOCALHOST": 200, "localhost.example": 421, "[": 421}
    assert {host: client.get("/metrics", headers={"host": host}).status_code for host in hosts} == hosts


def test_a_failure_is_logged_without_the_row(text_model, monkeypatch, caplog):
    def fail(self, row):
        raise KeyError(row)

    client = client_of(text_model)
    monkeypatch.setattr(Answerer, "for_row", fail)
    with caplog.at_level(logging.DEBUG, "uvicorn.error"):
        response = client.post("/predict", json={"rows": ["top secret"]})
    assert response.status_code == 500
    assert "KeyError" in caplog.text
    assert "secret" not in caplog.text + response.text


def test_an_image_comes_as_base64_and_never_by_its_path(tmp_path):
    Image.new("RGB", (4, 4)).save(path := tmp_path / "dark.png")
    Image.new("RGB", (4, 4)).save(file := io.BytesIO(), "JPEG")
    client, cell = client_of(RELEASED / "auto-images.model"), base64.encodebytes(path.read_bytes()).decode()
    wanted = mc.Predictor(RELEASED / "auto-images.model").predict([path])
    url = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    assert predictions(client, cell, url) == [pytest.approx(wanted[0])] * 2
    for bad in (str(path), base64.b64encode(bytes(path)).decode()):
        response = client.post("/predict", json={"rows": [cell, bad]})
        assert (response.status_code, response.json()["row"]) == (422, 1)


def test_sparse_features_come_as_an_object_by_index():
    path = RELEASED / "auto-libsvm.model"
    table = recorded_input(RECORDS[path.with_suffix(".json")])
    (column,), client = table.columns, client_of(path)
    entries = (column.cells[[at]] for at in range(len(table)))
    rows = [{column.name: dict(zip(map(str, own.indices), own.data.tolist(), strict=True))} for own in entries]
    assert predictions(client, *rows) == [pytest.approx(own) for own in mc.Predictor(path).predict(table)]
    assert client.post("/predict", json={"rows": [{column.name: {"1": "x"}}]}).json()["column"] == column.name


def test_vectors_and_nested_records_come_as_in_training(tmp_path):
    X, y = blobs()
    rows = [{"v": own[1:], "user": {"age": own[0]}} for own in X.tolist()]
    mc.save(mc.AutoClassifier("logistic").fit(rows, y), tmp_path / "m")
    client, rows = client_of(tmp_path / "m"), [rows[0], rows[1] | {"user": None}]
    wanted = [pytest.approx(own) for own in mc.Predictor(tmp_path / "m").predict(rows)]
    assert predictions(client, *rows) == wanted == [predictions(client, row)[0] for row in rows]
    found = client.post("/predict", json={"rows": [rows[0], rows[0] | {"v": [1]}]}).json()
    assert (found["row"], found["column"]) == (1, "v")


def test_flags_for_classes_are_refused_for_a_regression():
    with pytest.raises(InputError, match="--min-precision is for classes"):
        client_of(RELEASED / "table-regression.model", decisions=DecisionFlags(min_precision=0.9))
