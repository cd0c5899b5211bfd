import subprocess
import sys

import numpy as np

from betahat.core.characters import safe_text, width
from betahat.core.charts import Chart
from betahat.core.values import Facts, Finding, Page, Paragraph, Table
from betahat.render.text import TABLE_WIDTH, page_text, table_text

EXPECTED = """\
Linear regression
y ~ x

Coefficients
term         Estimate  p_value
(Intercept)  -506.977   0.0771
x               4.120  <2e-16
A note.

Fit
Rows  45
R²    0.6

Some words.

Invalid: It is wrong.
         Mend it."""


def test_a_page_shows_its_parts_then_its_findings():
    columns = {"term": ["(Intercept)", "x"], "b": [-506.9774, 4.12], "p_value": [0.0771, 0.0]}
    parts = [
        Table("Coefficients", columns, {"b": "Estimate"}, "A note."),
        Chart("Residuals", []),
        Facts("Fit", [("Rows", "45"), ("R²", "0.6")]),
        Paragraph("Some words."),
    ]
    findings = [Finding("wrong", "It is wrong.", "Mend it.", "invalid")]
    assert page_text(Page("Linear regression", "y ~ x", parts, findings, "Lead", "f()")) == EXPECTED


def test_accents_and_wide_characters_keep_columns_straight():
    text = table_text(Table("", {"name": ["Vie\u0323\u0302t", "中文", "four"], "n": [1, 2, 3]}))
    assert text.splitlines() == ["name  n", "Vie\u0323\u0302t  1", "中文  2", "four  3"]


def test_prose_is_wrapped_without_losing_words():
    words = "中文字 and so on " * 30
    text = page_text(Page("", "", [Paragraph(words)], [Finding("code", words, words)]))
    assert 80 < max(map(width, text.splitlines())) <= 88
    assert text.count("中文字") == 90


def test_a_long_table_says_what_it_leaves_out():
    lines = table_text(Table("", {"n": np.arange(1_000_000)})).splitlines()
    assert lines[-2:] == ["199", "999,800 of 1,000,000 rows left out; tidy() has all of them."]


def test_a_wide_table_goes_on_below_with_its_first_column():
    text = table_text(Table("", {"term": ["row"]} | {f"column_{i}": [i] for i in range(20)}))
    assert max(map(len, text.splitlines())) <= TABLE_WIDTH
    assert text.count("row") == 2
    assert text.count("column_") == 20


def test_an_empty_table_says_so():
    assert table_text(Table("Terms", {"term": []})) == "Terms\nterm\nThe table has no rows."
    assert table_text(Table("Terms", {})) == "Terms\nThe table has no rows."


def test_control_codes_are_made_visible():
    assert safe_text("\x1b[2J\u202eñ\x9b\udcff\n") == "\\x1b[2J\\u202eñ\\x9b\\udcff\\n"
    assert safe_text("a\r\nb", keep_newlines=True) == "a\\r\nb"


def test_no_field_of_a_page_lets_a_control_code_through():
    bad = "\x1b"
    parts = [Table(bad, {bad: [bad]}, note=bad), Facts(bad, [(bad, bad)]), Paragraph(bad)]
    assert page_text(Page(bad, bad, parts, [Finding(bad, bad, bad)])).count("\\x1b") == 12


def test_text_and_json_load_nothing_heavy():
    program = "import sys, betahat.render.text, betahat.render.json; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"matplotlib", "jinja2", "rich", "scipy", "polars"} & set(loaded)
