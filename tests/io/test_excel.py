from datetime import date, datetime

import openpyxl
import pytest

from tests.io.reading import cells_of, table_of

ROWS = [["n", "day", "label"], [1e-12, date(2024, 1, 31), "01"], [1.23456789012345, None, 1], ["n/a", None, "NA"]]
CELLS = {"n": ["1e-12", "1.23456789012345", "n/a"], "day": ["2024-01-31", "", ""], "label": ["01", "1", "NA"]}


def workbook(path, hidden=(), merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path := path / "book.xlsx")
    return path


@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {
            "data": [
                [],
                [None, "Export"],
                [],
                *([None, *row] for row in ROWS[:2]),
                [],
                *([None, *row] for row in ROWS[2:]),
            ]
        },
        {"notes": [["About"], ["label", "the class"], ["n", "a number", "in cm", "measured", "twice"]], "data": ROWS},
        {"empty": [], "data": ROWS, "other": [["a", "b"], [1, 2]]},
        {"old": ROWS[:2], "data": ROWS, "hidden": ["old"]},
    ],
)
def test_the_sheet_with_the_label_gives_its_values_in_full(tmp_path, sheets):
    assert cells_of(workbook(tmp_path, **sheets)) == CELLS


def test_of_two_likely_sheets_one_must_be_named(tmp_path):
    path = workbook(tmp_path, Train=ROWS[:2], Test=ROWS)
    assert cells_of(path, sheet="test") == cells_of(path, sheet="2") == CELLS
    with pytest.raises(ValueError, match=r'"Train", "Test" have the columns.*--sheet'):
        table_of(path)
    with pytest.raises(ValueError, match=r'no sheet "Tset". Did you mean "Test"'):
        table_of(path, sheet="Tset")


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    rows = [["label", "size"], [None, "width", "height"], ["a", 1, 2], [None, 3, 4], ["b", 5, 6]]
    cells = cells_of(workbook(tmp_path, merged=["A1:A2", "B1:C1", "A3:A4"], data=rows))
    assert cells == {"label": ["a", "a", "b"], "width": ["1", "3", "5"], "height": ["2", "4", "6"]}


def test_times_and_truths_keep_their_types(tmp_path):
    rows = [["when", "label"], [datetime(2024, 1, 31, 10, 30), True], [date(2024, 2, 1), False]]
    assert [column.kind for column in table_of(workbook(tmp_path, data=rows)).columns] == ["M", "b"]


def test_text_that_is_named_as_a_workbook_is_read_as_text(tmp_path):
    assert cells_of(tmp_path / "export.xls", "n\tlabel\n1\ta\n") == {"n": ["1"], "label": ["a"]}


def test_a_workbook_that_is_cut_short_or_empty_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cut short"):
        table_of(tmp_path / "cut.xlsx", workbook(tmp_path, data=ROWS).read_bytes()[:-50])
    with pytest.raises(ValueError, match="is empty"):
        table_of(workbook(tmp_path, data=[]))
