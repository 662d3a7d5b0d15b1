"""The manual's commands and snippets run, its quoted figures hold, and its links and flags exist.

A page runs from top to bottom in a folder of its own. A file or name that it takes for granted needs a stand-in in
`tests/manual/stand_ins.py`; the tutorial and the examples get none. Lines for other programs, such as make and pip,
are not run. The `pycon` blocks of docs/python.md are docstrings, which run as doctests.
"""

import gzip
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from manyclass.cli.main import app, run
from public_data.command import parsed
from tests.manual import stand_ins
from tests.manual.pages import PAGES, ROOT, Step, anchors_of, commands_of, links_of, name_of, steps_of
from tests.support import skip_without_data

# What a test cannot have, and what runs in its place.
REPLACED = {r"\bcuda\b": "cpu", r"\b(tcp|tls)://[\w.:-]+": "local"}
# In percentage points. The share of rows that pass a threshold, in all or at a depth, moves more than an accuracy does.
TOLERANCE, SHARE_TOLERANCE = 1.5, 4

TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
FETCH = "python -m public_data"


def can_run(step):
    return step.language == "python" or step.code.startswith(("manyclass ", "mkdir ", "tar "))


README, TUTORIAL, EXAMPLES = ROOT / "README.md", ROOT / "docs/tutorial.md", ROOT / "docs/examples.md"
OTHERS = [page for page in PAGES if page not in (TUTORIAL, EXAMPLES) and any(map(can_run, steps_of(TEXTS[page])))]


def words_of(line):
    return [os.path.expandvars(word) for word in shlex.split(line, comments=True)]


def status_of(words):
    words = words + ["--check"] * (words[1] == "serve")  # or it would never end
    if words[0] != "manyclass":
        return subprocess.run(words).returncode
    if "--memory" in words:  # the bound would count all that other tests have loaded
        return subprocess.run([sys.executable, "-m", *words]).returncode
    return run(words[1:])


def carry_out(steps, capfd, names, provide=lambda words: None):
    """Returns what each step printed."""
    outputs = {}
    for step in filter(can_run, steps):
        code = step.code
        for pattern, replacement in REPLACED.items():
            code = re.sub(pattern, replacement, code)
        provide(re.findall(r'"([\w./-]+)"', code) if step.language == "python" else words_of(code))
        capfd.readouterr()
        if step.language == "python":
            exec(code, names)
        else:
            assert status_of(words_of(code)) == 0, f"{code}\n{capfd.readouterr().err}"
        outputs[step] = "".join(capfd.readouterr())
    return outputs


def percentages_of(output):
    """Of each indented line of measures, by its name, and of the estimate that `train` ends with."""
    lines = re.findall(r"(?m)^ +(\S+(?: \S+)*)  (.*%.*)", output) + re.findall(r"(Expect) an accuracy(.*)", output)
    return {name: [float(number) for number in re.findall(r"([-+]?[\d.]+)%", rest)] for name, rest in lines}


def check_figures(shown, printed):
    found = percentages_of(printed)
    for name, quoted in percentages_of(shown).items():
        tolerance = SHARE_TOLERANCE if name == "share accepted" or name.isdigit() else TOLERANCE
        assert found.get(name) == pytest.approx(quoted, abs=tolerance), f"{name}, in:\n{printed}"


def check_session(text, capfd):
    outputs = carry_out(steps_of(text), capfd, {})
    assert any("accuracy" in percentages_of(step.shown) for step in outputs)
    for step, printed in outputs.items():
        check_figures(step.shown, printed)


def decisions_of(output):
    return re.findall(r"(?m)^(\w+),[\d.]+,(accept|review)$", output)


def sets_of(page):
    lines = [step.code for step in steps_of(TEXTS[page]) if step.code.startswith(FETCH)]
    return [name for line in lines for name in parsed(words_of(line.removeprefix(FETCH))).names]


def unknown_words(command):
    verbs = get_command(app).commands
    _, verb, *words = command.partition(" #")[0].split()
    if verb not in verbs:
        return (
            []
            if verb in ("--help", "VERB", *(flag for option in get_command(app).params for flag in option.opts))
            else [verb]
        )
    flags = {"--help", *(flag for option in verbs[verb].params for flag in option.opts + option.secondary_opts)}
    return [word for word in words if re.match("--?[a-z]", word) and word.partition("=")[0] not in flags]


def leads_somewhere(link, page):
    file, _, anchor = link.partition("#")
    target = (page.parent / file).resolve() if file else page
    return target.exists() and (not anchor or anchor in anchors_of(target.read_text(encoding="utf-8")))


@pytest.mark.slow
@pytest.mark.parametrize("page", OTHERS, ids=name_of)
def test_a_page_runs_on_stand_ins(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert carry_out(steps_of(TEXTS[page]), capfd, stand_ins.names(), stand_ins.provide)


@pytest.mark.slow
def test_the_tutorial_needs_no_data_and_gives_the_figures_that_it_quotes(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    check_session(TEXTS[TUTORIAL], capfd)


@pytest.mark.slow
def test_the_readme_gives_the_figures_that_it_quotes(real_data, tmp_path, monkeypatch, capfd):
    if not (real_data / "banking77").is_dir():
        skip_without_data("MANYCLASS_DATA lacks banking77")
    monkeypatch.chdir(tmp_path)
    Path("tickets.csv").write_bytes(gzip.decompress((real_data / "banking77/train.csv.gz").read_bytes()))
    commands = [step for step in steps_of(TEXTS[README]) if step.shown]
    for step, printed in carry_out(commands, capfd, {}).items():
        check_figures(step.shown, printed)
        assert decisions_of(printed) == decisions_of(step.shown)
    assert decisions_of(commands[-1].shown)


@pytest.mark.slow
@pytest.mark.parametrize("name", sets_of(EXAMPLES))
def test_a_worked_example_gives_the_figures_that_it_quotes(name, real_data, tmp_path, monkeypatch, capfd):
    (section,) = [text for text in TEXTS[EXAMPLES].split("\n## ") if f"/{name}/" in text]
    if not (real_data / name).is_dir():
        skip_without_data(f"MANYCLASS_DATA lacks {name}")
    monkeypatch.setenv("MANYCLASS_DATA", str(real_data))
    monkeypatch.chdir(tmp_path)
    check_session(section, capfd)


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, link) for page in PAGES for link in links_of(TEXTS[page])]
    assert links
    assert [f"{name_of(page)}: {link}" for page, link in links if not leads_somewhere(link, page)] == []


def test_every_verb_and_flag_of_a_command_exists():
    commands = [(page, command) for page in PAGES for command in commands_of(TEXTS[page])]
    assert commands
    assert [f"{name_of(page)}: {word}" for page, command in commands for word in unknown_words(command)] == []


def test_every_set_that_a_page_fetches_exists():
    assert {name for page in PAGES for name in sets_of(page)} >= {"banking77", "phoneme", "scop40", "ocr", "coil20"}


def test_steps_are_found_in_every_kind_of_block():
    text = "A\n\n    manyclass a \\\n      b\n\n```text\nout\n```\n\n"
    text += "- B\n  ```python\n  c\n\n      d\n  ```\n```sh\n$ e\n```\n"
    assert steps_of(text) == [
        Step("shell", "manyclass a        b", "out\n"),
        Step("python", "c\n\n    d\n"),
        Step("shell", "e"),
    ]


def test_a_broken_page_is_caught(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError, match=r"absent\.model"):
        carry_out([Step("shell", "manyclass inspect absent.model")], capfd, {})
    with pytest.raises(NameError):
        carry_out([Step("python", "absent")], capfd, {})
    with pytest.raises(AssertionError, match="accuracy"):
        check_figures("  accuracy  92.01%", "  accuracy  90.01%")
    assert unknown_words("manyclass predict model --top 2 --label x") == ["--label"]
    assert [leads_somewhere(link, PAGES[0]) for link in ("#manyclass", "#absent", "absent.md")] == [True, False, False]
