import numpy as np
import pytest

from betahat.core.values import Table
from betahat.render.cells import MOST_COLUMNS, sheet


def cells(values, name="x") -> list[str]:
    return list(sheet(Table("", {name: values})).columns[0].cells)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([40.41, 0.0004208], ["40.41000", "0.0004208"]),
        ([1e-12, 1e9 + 0.5], ["1.000e-12", "1.000e+09"]),
        ([12345.678, 12345.912], ["12345.68", "12345.91"]),
        ([0.5, 0.25, -0.0], ["0.50", "0.25", "0.00"]),
        (np.array([1.0, 42.0]), ["1", "42"]),
        (np.array([7, 2**62]), ["7", "4611686018427387904"]),
        ([None, np.nan, np.inf, -np.inf], ["NA", "NA", "Inf", "-Inf"]),
        ([np.True_, False], ["True", "False"]),
        (["a\tb", None, 1.5], ["a\\tb", "NA", "1.5"]),
        (np.array(["2024-02-29", "NaT"], dtype="datetime64[D]"), ["2024-02-29", "NA"]),
    ],
)
def test_values_are_written_by_their_kind(values, expected):
    assert [cell.strip() for cell in cells(values)] == expected


def test_p_values_are_known_by_their_column_name():
    written = cells([0.0, 0.031249, None], "adjusted_p_value")
    assert [cell.strip() for cell in written] == ["<2e-16", "0.0312", "NA"]


def test_every_entry_keeps_four_digits_and_the_points_line_up():
    random = np.random.default_rng(0)
    for _ in range(200):
        values = random.normal(size=4) * 10.0 ** random.integers(-13, 14, 4)
        written = cells(values)
        np.testing.assert_allclose([float(cell) for cell in written], values, rtol=5.01e-4)
        assert len({len(cell) - cell.index(".") for cell in written if "." in cell}) <= 1


def test_a_very_wide_table_is_cut():
    shown = sheet(Table("", {f"x{index}": [1] for index in range(100)}, note="Mine."))
    assert len(shown.columns) == MOST_COLUMNS
    assert shown.notes == ["60 of 100 columns left out; tidy() has all of them.", "Mine."]
