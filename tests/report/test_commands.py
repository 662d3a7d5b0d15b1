"""Each piece of advice has commands or code, and they run as they stand."""

import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer

import manyclass as mc
from tests.report.browsing import PROBABILITIES
from tests.report.pages import code_of, text_of
from tests.support import TOPICS, tickets

TWIN = 'card, "lost"'
FILES = {"NEW_FILE": "pool.csv", "FRESH_FILE": "test.csv", "TRAINING_FILE": "train.csv"}
QUICK = "--estimator logistic --param C=10"


def routed(n_rows, seed, n_wrong=2):
    """Tickets with a class that cannot be told from "card", some wrong labels, and a column that leaks the label."""
    texts, labels = tickets(n_rows, seed)
    labels = [TWIN if label == "card" and row % 4 == 0 else label for row, label in enumerate(labels)]
    for row in [row for row, label in enumerate(labels) if label == "pin"][:n_wrong]:
        labels[row] = "refund"
    return pd.DataFrame({"text": texts, "closed as": labels, "queue name": labels})


@pytest.fixture
def folder(cli):
    routed(600, 0).to_csv("train.csv", index=False)
    routed(300, 1).to_csv("test.csv", index=False)
    routed(300, 2)[["text"]].to_csv("pool.csv", index=False)


def train(cli, *more, data="train.csv", model="router.model"):
    cli(f"train {QUICK}", data, "--label", "queue name", "--ignore", "closed as", "-o", model, *more)


def page(name="page.html"):
    return Path(name).read_text("utf-8")


def shell_words(line):
    """The arguments that a real shell makes of a command."""
    printing = r'manyclass() { printf "%s\0" "$@"; }; '
    return subprocess.run(["sh", "-c", printing + line], capture_output=True, check=True, text=True).stdout.split("\0")[
        :-1
    ]


def run(cli, code):
    return cli("", *(FILES.get(word, word) for word in shell_words(code)))


def keep_sure_lines(path):
    """Edit an audit's output, as its reader is asked to."""
    pd.read_csv(path).query("suggested == 'pin'").to_csv(path, index=False)


def follow(cli, blocks):
    """Save each file and run each command. Returns what the last one said."""
    assert blocks
    for code, file in blocks:
        if file:
            Path(file).write_text(code, "utf-8")
        else:
            said = run(cli, code)
            assert "Warning" not in said.err
            if code.startswith("manyclass audit"):
                keep_sure_lines(shell_words(code)[-1])
    return said


def classes_of(path):
    return set(mc.load(path).classes_.tolist())


def test_the_command_for_automation_accepts_the_share_of_held_out_rows_that_the_page_gives(cli, folder):
    train(cli, "--report", "page.html")
    shares = re.findall(r"\d+% (\S+%) \S+% manyclass", text_of(page(), "confidence"))
    commands = code_of(page(), "confidence")
    assert code_of(page(), "automation")[0] in commands
    assert len(set(shares)) > 1
    for share, block in zip(shares, commands, strict=True):
        assert f"That would accept {share} of the held-out rows" in follow(cli, [block]).err


def test_on_other_rows_the_share_is_what_the_command_accepts_of_them(cli, folder):
    tables = [routed(n_rows, seed).assign(amount=np.arange(n_rows) % 7) for n_rows, seed in [(600, 0), (300, 1)]]
    tables[1].loc[:29, "amount"] = 10**9  # which sends them to review, however sure the model is
    for table, name in zip(tables, ("train.csv", "pool.csv"), strict=True):
        table.to_csv(name, index=False)
    train(cli, "--test", "pool.csv", "--report", "page.html")
    run(cli, code_of(page(), "automation")[0][0])
    decisions = pd.read_csv("decisions.csv")
    is_accepted = decisions.decision == "accept"
    right = (decisions.prediction == tables[1]["queue name"])[is_accepted].mean()
    assert not is_accepted[:30].any()
    assert f"{is_accepted.mean():.1%} of these rows are accepted" in text_of(page(), "summary")
    assert f"It gets {right:.1%}" in text_of(page(), "summary")


def test_a_promise_that_new_rows_break_is_not_repeated_and_calibrating_mends_it(cli, folder):
    train(cli)
    table = routed(600, 1)
    table.loc[::7, "queue name"] = "refund"
    table.to_csv("test.csv", index=False)
    cli("evaluate router.model test.csv --report page.html")
    assert "It gets only" in text_of(page(), "summary")
    follow(cli, code_of(page(), "automation")[:1])
    cli("evaluate router-calibrated.model test.csv --report page.html")
    assert "It gets only" not in text_of(page(), "summary")


@pytest.mark.parametrize("flags", ["", "--test test.csv", "--validation test.csv"])
def test_the_steps_of_a_merge_train_a_model_without_the_class(cli, folder, flags):
    train(cli, "--report", "page.html", *flags.split())
    blocks = code_of(page(), "fix-pair")
    assert list(csv.reader(io.StringIO(blocks[0][0]))) == [["from", "to"], [TWIN, "card"]]
    assert "TRAINING_FILE" not in page()
    assert "On 300 rows" in follow(cli, blocks).out
    assert classes_of("router-merged.model") == set(TOPICS)


def test_the_steps_for_wrong_labels_audit_the_models_own_columns_and_correct_them(cli, folder):
    train(cli, "--report", "page.html")
    audit, retrain = code_of(page(), "suspects")
    run(cli, audit[0])
    found = pd.read_csv("router-suspects.csv")
    assert found.suggested[:2].tolist() == ["pin", "pin"]
    assert (found.label == TWIN).sum() > 20  # which the column that was ignored would have vouched for
    assert found.text[0] == routed(600, 0).text[found.row[0] - 1]
    keep_sure_lines("router-suspects.csv")
    follow(cli, [retrain])
    assert mc.load("router-corrected.model").accuracy_ > mc.load("router.model").accuracy_


def test_a_later_models_steps_keep_its_label_map_and_its_corrections(cli, folder):
    Path("map.csv").write_text('from,to\n"card, ""lost""",card\n')
    cli("audit train.csv -o first.csv", "--label", "queue name", "--ignore", "closed as", "--label-map", "map.csv")
    pd.read_csv("first.csv")[:1].to_csv("CORRECTIONS_FILE", index=False)
    train(cli, "--label-map", "map.csv", "--corrections", "CORRECTIONS_FILE", "--report", "page.html")
    said = follow(cli, code_of(page(), "suspects")).err
    assert "CORRECTIONS_FILE corrects 1 label" in said
    assert "router-suspects.csv corrects 1 label" in said


def test_the_step_for_new_labels_trains_on_their_rows(cli, folder):
    table = routed(300, 1)
    table.loc[:39, "queue name"] = "fraud"
    table.to_csv("test.csv", index=False)
    train(cli, "--test", "test.csv", "--report", "page.html")
    follow(cli, code_of(page(), "fix-unknown"))
    assert "fraud" in classes_of("router-extended.model")


def test_the_steps_for_a_weak_class_train_on_suggested_rows(cli, folder):
    routed(600, 0, n_wrong=12).to_csv("train.csv", index_label="id")
    train(cli, "--report", "page.html")
    choose, retrain = code_of(page(), "fix-class")
    follow(cli, [choose])
    chosen = pd.read_csv("router-to-label.csv").assign(**{"queue name": "pin"})
    chosen.to_csv("router-to-label.csv", index=False)
    assert f"Trained on {600 + len(chosen)} rows" in follow(cli, [retrain]).err


def write_paths(table, name):
    table.assign(label=np.where(table.label == "refund", "money/", "bank/") + table.label).to_csv(name, index=False)


def write_levels(table, name):
    table.assign(top=np.where(table.label == "refund", "money", "bank")).to_csv(name, index=False)


def write_fasttext(table, name):
    Path(name).write_text("".join(f"__label__{label} {text}\n" for text, label in table.to_numpy()))


def write_libsvm(table, name):
    counts = CountVectorizer(vocabulary=sorted(set().union(*TOPICS.values()))).transform(table.text)
    dump_svmlight_file(counts, pd.factorize(table.label, sort=True)[0], name, zero_based=False)


KINDS = {
    "paths": (write_paths, "--label label --path-separator /"),
    "levels": (write_levels, "--label top --label label"),
    "ordered": (lambda table, name: table.to_csv(name, index=False), "--label label --order card,twin,pin,refund"),
    "no header": (lambda table, name: table.to_csv(name, index=False, header=False), "--label 2 --no-header"),
    "roles": (
        lambda table, name: table.assign(by=table.index // 2, size=1 + table.index % 2).to_csv(name, index=False),
        "--label label --group by --weight size",
    ),
    "sequences": (
        lambda table, name: table.assign(call=table.index // 5).to_csv(name, index=False),
        "--label label --sequence call",
    ),
    "fasttext": (write_fasttext, ""),
    "libsvm": (write_libsvm, ""),
}


def train_kind(cli, kind):
    write, flags = KINDS[kind]
    for seed, name in enumerate(("train", "test")):
        table = routed(600, seed, n_wrong=12).replace(TWIN, "twin")
        write(pd.DataFrame({"text": table.text, "label": table["queue name"]}), name)
    cli(f"train train {flags} {QUICK * (kind != 'sequences')} -o model --report page.html")


@pytest.mark.parametrize("kind", KINDS)
def test_the_steps_run_for_each_kind_of_label_and_of_file(cli, kind):
    train_kind(cli, kind)
    for code, file in (block for part in ("confidence", "merges", "suspects") for block in code_of(page(), part)):
        if file:
            Path(file).write_text(code, "utf-8")
        else:
            cli("", *("test" if word in FILES else word for word in shell_words(code)))
    assert len(classes_of("model-merged.model")) == 3
    assert mc.load("model-corrected.model").accuracy_ > mc.load("model").accuracy_


@pytest.mark.parametrize(("kind", "n_added"), [("levels", 200), ("roles", 0), ("sequences", 0), ("fasttext", 0)])
def test_suggested_rows_join_the_training_files_only_where_they_can(cli, kind, n_added):
    train_kind(cli, kind)
    routed(600, 2)[["text"]].to_csv("pool.csv", index=False)
    *choosing, (retrain, _) = code_of(page(), "fix-class")
    for code, _ in choosing:
        run(cli, code)
        pd.read_csv("model-to-label.csv").assign(top="bank", label="pin").to_csv("model-to-label.csv", index=False)
    assert f"Trained on {600 + n_added} rows" in run(cli, retrain).err


def test_the_steps_run_for_sets_of_labels(cli, folder):
    table = routed(600, 0)
    table["queue name"] += np.where(table.text.str.contains("please"), ";polite", "")
    table.to_csv("train.csv", index=False)
    train(cli, "--label-separator", ";", "--report", "page.html")
    accept, audit, retrain = (code for code, _ in code_of(page(), "summary"))
    share = re.search(r"keeps (\S+) of those", text_of(page()))[1]
    assert f"That would keep {share} of the labels" in run(cli, accept).err
    run(cli, audit)
    run(cli, retrain)
    assert mc.load("router-corrected.model").micro_f1_ > mc.load("router.model").micro_f1_


def test_commands_name_no_folder_and_quote_their_files(cli, folder, monkeypatch):
    data, model = "-it's $(touch ran) `a`;b.csv", "new model's"
    (vault := Path("vault").resolve()).mkdir()
    routed(600, 0).to_csv(vault / data, index=False, sep=";", encoding="utf-16")
    routed(300, 1).to_csv(vault / "test.csv", index=False)
    train(cli, "--encoding", "utf-16", "--report", "page.html", data=str(vault / data), model=str(vault / model))
    written = page()
    assert "vault" not in written
    monkeypatch.chdir(vault)
    follow(cli, code_of(written, "fix-pair") + code_of(written, "suspects"))
    assert "--encoding utf-16" in code_of(written, "fix-pair")[1][0]
    assert classes_of(f"{model}-merged.model") == set(TOPICS)
    assert not Path("ran").exists()


def test_a_file_that_cannot_be_named_gets_a_placeholder_which_is_explained(cli, folder, monkeypatch):
    train(cli)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(Path("test.csv").read_bytes()))))
    cli("evaluate router.model - --report page.html")
    said = text_of(page(), "merges")
    assert "manyclass train TRAINING_FILE --like" in said
    assert "manyclass compare router.model router-merged.model DATA_FILE" in said
    assert said.endswith("TRAINING_FILE has the rows that it was trained on. DATA_FILE has this page's rows.")


@pytest.mark.parametrize("flags", ["", "-o found.csv"])
def test_an_audits_steps_train_with_its_corrections(cli, folder, flags):
    cli(f"audit train.csv --format csv --report page.html {flags}", "--label", "queue name", "--ignore", "closed as")
    if flags:
        keep_sure_lines("found.csv")
    assert "corrects 2 labels" in follow(cli, code_of(page(), "summary")).err
    assert mc.load("corrected.model").column_names == ["text"]


def test_a_command_is_copied_and_the_ticked_merges_are_downloaded(cli, folder, opened):
    train(cli, "--report", "page.html")
    shown = opened(page())
    shown.context.grant_permissions(["clipboard-read"])
    for part in ("automation", "fix-pair"):
        shown.locator(f"#{part} button:text-is('Copy')").first.press("Enter")
        expect(shown.locator(f"#{part} button:text-is('Copied')")).to_be_focused()
        assert shown.evaluate("navigator.clipboard.readText()") == code_of(page(), part)[0][0]

    shown.locator("#merges input").nth(1).check()
    with shown.expect_download() as download:
        shown.click("#merges button:text-is('Download')")
    download.value.save_as(download.value.suggested_filename)
    follow(cli, code_of(page(), "merges")[1:])
    assert classes_of("router-merged.model") == {"card", "pin"}


def test_ticked_pairs_that_share_a_class_all_become_one(opened):
    mistakes = ["ab"] * 6 + ["bc"] * 5 + ["ca"] * 4 + ["de"] * 3
    shown = opened(mc.Report.from_predictions(*map(list, zip(*mistakes, "ee", strict=True))).html)
    boxes, code = shown.locator("#merges input").all(), shown.locator("#merges code").first
    for box in boxes:
        box.check()
    exec(code.text_content(), names := {})
    assert names["merged"] == {"a": "c", "b": "c", "d": "e"}
    for box in boxes:
        box.uncheck()
    expect(code).to_be_hidden()


def test_a_class_that_a_spreadsheet_would_run_stays_text_in_the_label_map(cli, folder):
    routed(600, 0).replace(TWIN, "=1+2").to_csv("train.csv", index=False)
    train(cli, "--report", "page.html")
    assert code_of(page(), "fix-pair")[0][0] == "from,to\n'=1+2,card\n"
    follow(cli, code_of(page(), "fix-pair")[:2])
    assert classes_of("router-merged.model") == set(TOPICS)


def test_commands_keep_a_label_column_that_was_named(cli, folder):
    train(cli)
    routed(300, 1).rename(columns={"queue name": "truth"}).to_csv("test.csv", index=False)
    cli("evaluate router.model test.csv --label truth --report page.html")
    assert "On 300 rows" in follow(cli, code_of(page(), "fix-pair")).out


def test_a_comparison_of_models_with_one_name_names_no_folder(cli, folder):
    Path("vault").mkdir()
    for model in ("router.model", "vault/router.model"):
        train(cli, model=model)
    cli("compare router.model vault/router.model test.csv --report page.html")
    assert "vault" not in page()
    assert "from the first router.model to the second router.model" in text_of(page())


@pytest.mark.parametrize("maker", ["from_training", "from_estimator", "from_predictions"])
def test_a_page_from_python_has_python_that_runs(maker):
    (X_train, y_train), (X, y) = ((own.text, own["queue name"]) for own in (routed(600, 0), routed(600, 1, 12)))
    model = mc.AutoClassifier("logistic", params={"C": 10}).fit(
        *((X, y) if maker == "from_training" else (X_train, y_train))
    )
    probabilities, classes = model.predict_proba(X), model.classes_
    given = {
        "from_training": (model, X),
        "from_estimator": (model, X, y),
        "from_predictions": (y, probabilities, classes),
    }
    written = getattr(mc.Report, maker)(*given[maker]).html
    names = {"mc": mc, "model": model, "X": X, "y": y, "X_train": X_train, "y_train": y_train}
    names |= {"X_new": routed(300, 2).text, "probabilities": probabilities, "new_probabilities": probabilities}
    for part in ("confidence", "suspects", "fix-class", "merges"):
        for code, _ in code_of(written, part):
            exec(code, names := names | {"classes": classes})
    assert len(names["found"].rows) >= 2
    assert 0 < len(names["to_label"]) <= 200
    assert set(model.classes_) == set(TOPICS)


def test_the_code_for_any_models_probabilities_accepts_the_share_that_the_page_gives(plain_html):
    exec(code_of(plain_html, "automation")[0][0], names := {"new_probabilities": PROBABILITIES})
    assert f"{names['accepted'].mean():.1%} of rows can be accepted" in text_of(plain_html)


@pytest.mark.parametrize("is_ours", [True, False])
def test_the_code_to_calibrate_mends_a_model_that_is_too_sure(is_ours):
    model, (X, y) = mc.AutoClassifier("logistic").fit(*tickets()), tickets(300, 1)
    y[::4] = ["pin"] * 75
    names = {
        "mc": mc,
        "model": model,
        "X": X,
        "y": y,
        "probabilities": model.predict_proba(X),
        "classes": model.classes_,
    }
    report = mc.Report.from_estimator(model, X, y) if is_ours else mc.Report.from_predictions(y, model.predict_proba(X))
    exec(code_of(report.html, "fix-calibration")[0][0], names)
    mended = model.predict_proba(X) if is_ours else names["calibrated"].predict_proba(names["probabilities"])
    assert "surer" not in text_of(mc.Report.from_predictions(y, mended).html)
