import arff
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from manyclass.io.labelled import Roles, read_labelled
from manyclass.io.labels import Label
from manyclass.io.source import Source
from manyclass.utils.errors import DataWarning
from tests.io.reading import cells_of, table_of

HEADER = "@relation r\n@attribute x real\n@attribute 's t' string\n@attribute c {a, 'b, c'}\n@data\n"
CLEAN = HEADER + "2,'it\\'s, 5%\\n',a\n?,'?','b, c'\n"
CELLS = {"x": ["2", ""], "s t": ["it's, 5%\n", "?"], "c": ["a", "b, c"], "instance weight": ["1", "1"]}
VARIANTS = {
    "clean": CLEAN,
    "capitals and tabs": CLEAN.replace("@attribute ", "@ATTRIBUTE\t")
    .replace("real", "NUMERIC")
    .replace("@data", "@DATA"),
    "comments": "% about\n\n" + CLEAN.replace("real\n", "real % cm\n").replace("a\n?", "a % one\n% two\n\n?"),
    "double quotes": CLEAN.replace("'b, c'", '"b, c"').replace("'it\\'s, 5%\\n'", '"it\'s, 5%\\n"'),
    "spaces": CLEAN.replace("2,", "2 , ").replace("?,'?',", "? '?'\t"),
    "no gap before the brace": CLEAN.replace("c {", "c{"),
    "a sparse row among dense ones": CLEAN.replace("?,'?','b, c'", "{0 ?, 1 '?', 2 'b, c'}"),
    "crlf and a mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_dialect_is_known_and_gives_the_clean_files_cells(tmp_path, variant):
    assert cells_of(tmp_path / "data", VARIANTS[variant]) == CELLS


def test_a_sparse_row_leaves_out_zero_and_the_first_value(tmp_path):
    header = "@relation r\n@attribute x real\n@attribute f {1,0}\n@attribute g {0,1}\n@attribute c {a, b}\n@data\n"
    cells = cells_of(tmp_path / "data", header + "{0 2}\n{1 0,2 1,3 b}, {2.5}\n{}\n3,1,0,b\n")
    assert cells == {
        "f": ["1", "0", "1", "1"],
        "c": ["a", "b", "a", "b"],
        "features": [[2, 0], [0, 1], [0, 0], [3, 0]],
        "instance weight": ["1", "2.5", "1", "1"],
    }


def test_dates_follow_their_pattern(tmp_path):
    content = "@relation r\n@attribute d date 'dd/MM/yyyy HH:mm'\n@attribute c {a}\n@data\n'01/02/2024 10:30',a\n?,a\n"
    assert cells_of(tmp_path / "data", content)["d"] == ["2024-02-01T10:30", ""]


TEXT = st.text(st.sampled_from("aé ,'\"\\%{}\t\n"), max_size=6).map(lambda text: f"x{text}x")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(-99, 99), TEXT, st.sampled_from(["a", "b c"])), min_size=1, max_size=5))
def test_what_another_library_writes_is_read_back(tmp_path, rows):
    attributes = [("n", "INTEGER"), ("some text", "STRING"), ("c", ["a", "b c"])]
    cells = cells_of(tmp_path / "data", arff.dumps({"relation": "r", "attributes": attributes, "data": rows}))
    assert list(zip(map(int, cells["n"]), cells["some text"], cells["c"], strict=True)) == rows


def flagged(relation, n_numbers=0):
    numbers = "".join(f"@attribute x{n} numeric\n" for n in range(n_numbers))
    flags = "".join(f"@attribute {name} {{0,1}}\n" for name in "abcd")
    rows = "".join("5," * n_numbers + row + "\n" for row in ("1,1,0,1", "0,1,0,0", "0,0,1,1", "?,1,1,?"))
    return f"@relation '{relation}'\n{numbers}{flags}@data\n{rows}"


def labelled(path, content, names=()):
    path.write_text(content)
    rows = read_labelled(Source([str(path)]), Label(names), Roles())
    return rows.labels.strings(), rows.features.names, rows.unlabelled


FIRST, LAST = (["a|b", "b", ""], ["c", "d"], 1), (["d", "", "c|d"], ["a", "b"], 1)
MOVED = "r: -C 2 -weka.filters.unsupervised.attribute.Remove-R1-2"


def test_meka_names_the_first_or_the_last_attributes(tmp_path):
    assert labelled(tmp_path / "data.arff", flagged("r: -C 2")) == FIRST
    assert labelled(tmp_path / "data.arff", flagged("r: -C -2 -split 3")) == LAST
    assert labelled(tmp_path / "data.arff", flagged("r: -C 1")) == (["1", "0", "0"], ["b", "c", "d"], 1)
    assert labelled(tmp_path / "data.arff", flagged("r: -C 2"), ["b"]) == (["1", "1", "0", "1"], ["c", "d"], 0)


def test_mulans_file_overrules_the_relation(tmp_path):
    xml = '<labels xmlns="urn:mulan"><label name="c"><label name="d"/></label></labels>'
    with pytest.raises(ValueError, match=r"filters have since moved attributes. Put Mulan's XML"):
        labelled(tmp_path / "data-train.arff", flagged(MOVED))
    (tmp_path / "data.xml").write_text(xml)
    assert labelled(tmp_path / "data-train.arff", flagged(MOVED)) == LAST


def test_flags_at_the_end_draw_a_hint_at_several_labels(tmp_path):
    with pytest.warns(DataWarning, match="ends in 4 attributes of 0 and 1"):
        assert labelled(tmp_path / "data.arff", flagged("r", 5))[0] == ["1", "0", "1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1,a\n", "line 6: 2 values, but the header has 3"),
        (HEADER + "1,,a,a,a\n", "line 6: 4 values"),
        (HEADER + "1,a,a\n%\nten,a,a\n", 'line 8: "x" is "ten"'),
        (HEADER + "1,'a,a\n", "line 6: a quotation mark is never closed"),
        (HEADER + "{0 1, 3 a}\n", "line 6: a sparse row needs pairs of an index, from 0 to 2"),
        (HEADER + "{0 1, 0 2}\n", "line 6: an index occurs twice"),
        (HEADER + "{0 1\n", "line 6: the row has no closing brace"),
        (HEADER.replace("real", "relational"), 'line 2: "x" has the type "relational"'),
        (HEADER.replace("'s t'", "x"), 'line 3: a second attribute is named "x"'),
        (HEADER.replace("@data", ""), "no @data line"),
        (HEADER, "no rows"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        table_of(tmp_path / "data", content)
