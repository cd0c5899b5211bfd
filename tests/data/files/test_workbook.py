"""Tables in Excel workbooks."""

from datetime import date, datetime, time

import pytest

from betahat.core.errors import DataError, OptionError
from betahat.data.files.reader import read_file

TABLE = [["país ", "x", "n"], ["España", 0.1234567890123, 1], ["Perú", 1e-12, 2]]
VALUES = {"país": ["España", "Perú"], "x": [0.1234567890123, 1e-12], "n": [1, 2]}


def values(path, **options):
    return read_file(path, **options).frame.to_dict(as_series=False)


def test_numbers_keep_every_digit(workbook):
    assert values(workbook(Data=TABLE)) == VALUES


def test_a_table_away_from_the_corner_with_a_title_a_gap_and_a_footer(workbook):
    rows = [["Encuesta"], [], *TABLE[:2], [], TABLE[2], [], ["Fuente: INE"]]
    table = read_file(workbook((3, 2), Data=rows))
    assert table.frame.to_dict(as_series=False) == VALUES
    assert [finding.code for finding in table.findings] == ["title_rows", "footer_rows"]
    assert "row 4 " in table.findings[0].message


def test_the_sheet_with_the_table_is_chosen_and_named(workbook):
    path = workbook(Empty=[], Notes=[["About"], ["A survey"]], Data=TABLE)
    assert values(path) == VALUES
    assert "The sheet 'Data'" in read_file(path).findings[0].message
    for sheet in "Notes", "notes", 2, "2":
        assert values(path, sheet=sheet) == {"About": ["A survey"]}
    with pytest.raises(OptionError, match="Did you mean 'Data'"):
        read_file(path, sheet="Dta")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1.234, 2.62, 950], [1.234, 2.62, 950.0]),
        ([1, "NA", "3"], [1, None, 3]),
        ([1.234, "2,5", "."], [1.234, 2.5, None]),
        (["1.5", "0.1234567890123"], [1.5, 0.1234567890123]),
        (["00123", 45678], ["00123", "45678"]),
        (["00123", "45678"], ["00123", "45678"]),
        ([*[1] * 1500, 1e-12, "oops"], [*["1"] * 1500, "1e-12", "oops"]),
        ([True, False, None], [True, False, None]),
        (["None", "a", "NA"], ["None", "a", None]),
        ([date(2025, 4, 3), None], [date(2025, 4, 3), None]),
        ([datetime(2025, 4, 3, 10, 30)], [datetime(2025, 4, 3, 10, 30)]),
        ([time(10, 30)], ["10:30:00"]),
    ],
)
def test_cells_of_each_kind(workbook, cells, expected):
    found = values(workbook(Data=[["g", "x"], *(["a", cell] for cell in cells)]))["x"]
    assert [(type(v), v) for v in found] == [(type(v), v) for v in expected]


def test_ambiguous_text_is_a_problem_with_the_row_of_the_sheet(workbook):
    table = read_file(workbook((2, 0), Data=[["x", "y"], ["1.234", 1.5], ["2.620", 2.5]]))
    assert "'1.234' in row 4" in table.problems["x"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "is empty"),
        (TABLE[:1], "no rows of data"),
        ([["a", "a"], [1, 2]], "both named 'a'"),
        ([*TABLE, ["Total", None, 3]], "Row 4 .* 'Total'"),
    ],
)
def test_refusals(workbook, rows, message):
    with pytest.raises(DataError, match=message):
        read_file(workbook(Data=rows))


def test_percents_as_text_beside_number_cells_are_a_problem(workbook):
    table = read_file(workbook(Data=[["g", "x"], ["a", 0.12], ["b", "15%"]]))
    assert "'15%' in row 3 as text, but the number 0.12 in row 2" in table.problems["x"]
    assert table.frame["x"].to_list() == ["0.12", "15%"]


@pytest.mark.parametrize("stray", ["n.d.", date(2025, 5, 1)])
def test_a_stray_cell_among_number_cells_has_a_finding(workbook, stray):
    rows = [["g", "x"], ["a", 1.5], ["b", 2], ["c", stray], ["d", 3]]
    (finding,) = read_file(workbook(Data=rows)).findings
    assert finding.code == "stray_text"
    assert "in row 4" in finding.message
