import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from manyclass.utils.errors import DataWarning
from tests.io.reading import cells_of

CLEAN = "__label__a crème, fraîche\n__label__b __label__c x__label__y\nno label\n"
CELLS = {"label": ["a", "b c", ""], "text": ["crème, fraîche", "x__label__y", "no label"]}
VARIANTS = {
    "clean": CLEAN,
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "empty lines at the end": CLEAN + "\n \n",
    "labels after the text": "crème, fraîche __label__a\n__label__b\tx__label__y\t__label__c \nno label",
}


@pytest.mark.filterwarnings("error", "ignore:.*is not Unicode")
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_is_known_and_gives_the_clean_files_cells(tmp_path, variant):
    assert cells_of(tmp_path / "data.txt", VARIANTS[variant], ["text", "label"]) == CELLS


def test_empty_lines_between_rows_are_counted(tmp_path):
    with pytest.warns(DataWarning, match="skipped 2 empty lines"):
        assert cells_of(tmp_path / "data", CLEAN.replace("\n", "\n\n")) == CELLS


def test_a_table_whose_labels_have_the_prefix_is_still_a_table(tmp_path):
    assert cells_of(tmp_path / "data", "label\ttext\n__label__a\thi\n") == {"label": ["__label__a"], "text": ["hi"]}


def test_a_prefix_without_a_name_is_named_by_its_line(tmp_path):
    with pytest.raises(ValueError, match="line 4: __label__ has no name"):
        cells_of(tmp_path / "data", CLEAN + "__label__ a text\n")


WORD = st.sampled_from(
    ["__label__a", "__label__é_", "__label__b,c", "_", "__label", "a__label__b", "я", "x\x0b\u2028y"]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(WORD, min_size=1, max_size=5), min_size=1, max_size=5))
def test_each_line_is_parted_as_fasttext_parts_it(tmp_path, lines):
    assert cells_of(tmp_path / "data", "\n".join(map(" ".join, lines)), format="fasttext") == {
        "label": [" ".join(word[9:] for word in line if word.startswith("__label__")) for line in lines],
        "text": [" ".join(word for word in line if not word.startswith("__label__")) for line in lines],
    }
