from pathlib import Path

import pytest

from tests.cli.conftest import ticket_table

TRAIN = "train train.csv --label label -o model"
MISTAKES = {
    "train absent.csv --label label -o model": "absent.csv: No such file",
    "train train.csv -o model": 'Add --label, with one of "id", "text"',
    "train train.csv absent.csv --label label -o model": "absent.csv: No such file",
    "train train.csv narrow.csv --label label -o model": 'narrow.csv lacks "amount"',
    "train train.csv infinite.csv --label label -o model": 'infinite.csv: Column "amount" has "inf" in row 3,',
    "train - - --label label -o model": "only once",
    "train train.csv --label 4 -o model": "--no-header",
    f"{TRAIN} --encoding klingon": 'no encoding "klingon"',
    f"{TRAIN} --encoding utf-16": "give its --encoding",
    f"{TRAIN} --format excel": "not a whole workbook",
    f"{TRAIN} --format arrow": "not a whole Arrow file",
    f"{TRAIN} --format numpy": "cannot be read as NumPy arrays",
    f"{TRAIN} --format json": "line 1: this is not JSON",
    f"{TRAIN} --format arff": "line 1:",
    f"{TRAIN} --format libsvm": "line 2:",
    f"{TRAIN} --type text=sparse": "not a column type",
    "train train.csv --label lable -o model": 'train.csv has no column "lable". Did you mean "label"?',
    "train empty.csv --label label -o model": "empty.csv is empty",
    "train one.csv --label label -o model": 'one.csv: The labels have only one class, "card"',
    "train train.csv --label id -o model": "look like ids",
    "train infinite.csv --label label -o model": 'infinite.csv: Column "amount" has "inf" in row 3, which is infinite',
    "train model --label label -o other": "model is a model, or an archive",
    "train train.csv --label label -o absent/model": "Cannot write absent/model",
    "train train.csv --label label -o .": "it is a folder",
    "train train.csv --label label -o train.csv": "also an input",
    f"{TRAIN} --ignore text --ignore id --ignore amount": "no column to learn from",
    f"{TRAIN} --ignore nope": 'no column "nope"',
    f"{TRAIN} --weight text": "not a weight",
    f"{TRAIN} --type text": "--type zip=category",
    f"{TRAIN} --type text=number": "not a number",
    f"{TRAIN} --type txet=text": 'Did you mean "text"?',
    f"{TRAIN} --estimator logistc": 'Did you mean "logistic"?',
    f"{TRAIN} --param width=1": 'no parameter "width"',
    f"{TRAIN} --param C=-1": "'C' parameter",
    f"{TRAIN} --format xml": 'no format "xml"',
    f"{TRAIN} --test absent.csv": "absent.csv: No such file",
    f"{TRAIN} --test unlabelled.csv": 'unlabelled.csv has no column "label"',
    f"{TRAIN} --test narrow.csv": 'narrow.csv has no column "amount"',
    "predict absent test.csv": "absent: No such file",
    "predict cut.model test.csv": "cut.model is a damaged model file: it is cut short",
    "predict train.csv test.csv": "train.csv is not a manyclass model",
    "predict model": "either a DATA file or --text",
    "predict model narrow.csv": 'narrow.csv has no column "amount". The model was trained on it',
    "predict model retyped.csv": 'retyped.csv: Column "amount" has "lots" in row 1, which is not a number',
    "predict model infinite.csv": "in row 3, which is infinite",
    "predict model empty.csv": "empty.csv is empty",
    "predict model --text hello": 'the model needs "text", "amount"',
    "predict model test.csv --top 0": "--top",
    "predict model clash.csv --keep prediction": "clashes",
    "predict model test.csv -o model": "also an input",
    "predict model test.csv -o out.xls": "Cannot write .xls",
    "predict model test.csv --confidence 0.9": "--min-precision",
    "predict model test.csv --set-coverage 0.9 --set-kind large": 'no set_kind "large"',
    "predict model test.csv --costs absent.csv": "absent.csv: No such file",
    "predict model test.csv --costs train.csv -o train.csv": "also an input",
    "calibrate model unlabelled.csv -o model": 'no column "label"',
    "calibrate model test.csv -o model --label id": "knows none of the labels",
    "calibrate model narrow.csv -o model": 'no column "amount"',
    "calibrate model test.csv -o test.csv": "also an input",
    "calibrate model test.csv -o model --method sigmod": 'Did you mean "sigmoid"?',
    f"{TRAIN} --time-column text": "neither a date nor a number",
    f"{TRAIN} --time-column when": 'no column "when"',
    "evaluate model unlabelled.csv": 'no column "label"',
    "inspect cut.model": "damaged",
    f"{TRAIN} --no-rows": "--no-rows leaves the rows out of a --report",
    f"{TRAIN} --report -": "--report needs the name of a file",
    f"{TRAIN} --report absent/page.html": "Cannot write absent/page.html",
    f"{TRAIN} --report train.csv": "also an input",
    "train train.csv --label label -o new --report new": "the command has another use for it",
    "train train.csv --label amount -o new --estimator robust-regression --report page": "cannot go with a regression",
    "evaluate model test.csv --report model": "also an input",
    "evaluate model narrow.csv --report page.html": 'no column "amount"',
    "compare model cut.model test.csv": "cut.model is a damaged model file",
    "compare model model unlabelled.csv --label label": 'no column "label"',
    "compare model model unlabelled.csv --fail-if-worse": "needs labels",
    "compare model model narrow.csv --report page.html": 'no column "amount"',
    "compare model model empty.csv": "empty.csv is empty",
    "audit train.csv --label lable": 'Did you mean "label"?',
    "audit one.csv --label label": "only one class",
    "audit train.csv --label label -o train.csv": "also an input",
    "audit train.csv --label label -o out.xls": "Cannot write .xls",
    "audit train.csv --label amount --estimator robust-regression": "An audit checks classes",
    "audit train.csv --label label --keep nope": 'no column "nope"',
}


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake_gets_status_2_and_one_message_and_harms_no_file(trained, command):
    table = ticket_table()
    Path("empty.csv").touch()
    Path("cut.model").write_bytes(Path("model").read_bytes()[:500])
    table[table.label == "card"].to_csv("one.csv", index=False)
    table.assign(amount=table.amount.where(table.id != 2, float("inf"))).to_csv("infinite.csv", index=False)
    table.assign(amount="lots").to_csv("retyped.csv", index=False)
    table.assign(prediction=1).to_csv("clash.csv", index=False)
    table.drop(columns="amount").to_csv("narrow.csv", index=False)
    table.drop(columns="label").to_csv("unlabelled.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = trained(command, "--seed=1", status=2) if command.startswith("train") else trained(command, status=2)
    (message,) = [line for line in result.err.splitlines() if not line.endswith("...")]
    assert MISTAKES[command] in message
    assert result.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
