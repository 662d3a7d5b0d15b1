import re
import shlex

import pytest
from typer.main import get_command

from manyclass.cli.help import GROUPS
from manyclass.cli.main import app, run

VERBS = get_command(app).commands


def help_of(verb, capsys):
    assert run([*verb.split(), "--help"]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("verb", VERBS)
def test_help_opens_with_examples_that_parse(verb, capsys):
    heading, examples = re.search(r"(?m)^(?!Usage)(\w.*):\n((?:  .*\n)+)", help_of(verb, capsys)).groups()
    assert heading in ("Example", "Examples")
    for example in examples.splitlines():
        program, name, *arguments = shlex.split(example)
        assert (program, name) == ("manyclass", verb)
        VERBS[verb].make_context(verb, arguments)  # raises at an unknown flag, a bad value or a missing argument


@pytest.mark.parametrize("verb", VERBS)
def test_help_lists_each_flag_once(verb, capsys):
    listed = re.findall(r"(?m)^  (?:-o, )?(--[\w-]+)", help_of(verb, capsys))
    assert sorted(listed) == sorted(["--help", *(own.opts[0] for own in VERBS[verb].params if own.opts[0][0] == "-")])


def test_a_flag_stands_under_its_groups_heading(capsys):
    sections = dict(re.findall(r"(?m)^(\w.*):\n((?:  .*\n)+)", help_of("train", capsys)))
    assert "--label COLUMN" in sections["Options"]
    assert "--budget" in sections["Time and hardware"]
    assert "Decisions" not in sections


def test_each_grouped_flag_exists_and_has_one_group():
    grouped = " ".join(GROUPS.values()).split()
    assert len(grouped) == len(set(grouped))
    assert set(grouped) <= {parameter.opts[0] for verb in VERBS.values() for parameter in verb.params}


def test_the_list_of_verbs_cuts_no_summary_short(capsys):
    assert "..." not in help_of("", capsys).partition("Commands:")[2]
