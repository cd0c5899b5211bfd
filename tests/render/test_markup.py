"""Tables as Markdown and LaTeX."""

import re
import shutil
import subprocess
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from betahat.core.values import Table
from betahat.render.latex import tables_latex
from betahat.render.markdown import tables_markdown

AWKWARD = st.lists(
    st.sampled_from([*"\\`*_{}[]()<>#+-.!|&$%^~\"'=: 1aệ", "&amp;", "<script>", "1. ", "--"]),
    min_size=1,
    max_size=8,
).map(lambda pieces: "".join(pieces).strip() or "a")


@settings(deadline=None, derandomize=True)
@given(AWKWARD)
def test_a_markdown_reader_gets_every_text_back(text):
    markdown = tables_markdown([Table("", {text: [text], "n": [1]}, note=text)])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    inlines = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inlines for child in children} == {"text"}
    read = ["".join(child.content for child in children) for children in inlines]
    assert read == [text, "n", text, "1", text]


@settings(deadline=None, derandomize=True)
@given(AWKWARD)
def test_no_text_becomes_latex(text):
    def skeleton(text):
        code = tables_latex([Table(text, {text: [text], "n": [1]}, note=text)])
        harmless = r"\\text[a-z]+\{\}|\\texttt\{\\char34\}|\\[#$%&_{}]|\{[\[\]*]\}|(?<=[-'])\{\}"
        return re.findall(r"\\[a-z]+|[\\#$%&_{}^~<>|\[\]*`\"]", re.sub(harmless, "", code))

    assert skeleton(text) == skeleton("a")


def test_a_latex_table():
    columns = {"term": ["x_1", "χ² ≤ 5%"], "estimate": [-1.5, 2e-9], "p_value": [1e-20, 0.25]}
    code = " ".join(tables_latex([Table("A & B", columns, note="Under")]).split())
    assert code == (
        r"% Needs \usepackage{booktabs} \begin{table}[htbp] \centering \caption{A \& B} \smallskip "
        r"\begin{tabular}{lrr} \toprule & Estimate & p \\ \midrule "
        r"x\_1 & $-$1.5 & \textless{}2${}\times10^{-16}$ \\ "
        r"$\chi$² $\leq$ 5\% & 2.000${}\times10^{-9}$ & 0.25 \\ \bottomrule \end{tabular} "
        r"\par\smallskip{\footnotesize Under\par} \end{table}"
    )


@pytest.mark.parametrize("written", [tables_markdown, tables_latex])
def test_letters_are_kept_and_control_codes_spelt_out(written):
    names = ["Nguyễn Thị Hằng", "São Tomé y España", "Ελλάδα", "2e-5"]
    text = written([Table("", {"name": [*names, "a\nb\x1b"]})])
    assert all(name in text for name in names)
    assert "\x1b" not in text
    assert "a\nb" not in text


def test_latex_composes_accents_since_pdflatex_cannot():
    assert "ễ" in tables_latex([Table("", {"name": [unicodedata.normalize("NFD", "ễ")]})])


def test_a_long_table_is_whole_and_can_break():
    table = Table("Long", {"row": list(range(500))})
    assert tables_markdown([table]).count("\n|") == 502
    code = tables_latex([table])
    assert code.startswith(r"% Needs \usepackage{booktabs,longtable}")
    assert r"499 \\" in code
    assert r"\begin{table}" not in code


def wide(rows, columns):
    figures = {f"Column {j}": [100 * j + i + 0.5 for i in range(rows)] for j in range(columns)}
    return Table("Wide", {"term": [f"term {i}" for i in range(rows)], **figures})


@pytest.mark.parametrize("rows", [3, 30])
def test_a_wide_latex_table_goes_on_below_under_one_caption(rows):
    code = tables_latex([wide(rows, 20)])
    assert all(code.count(f" {100 * j + 2.5} ") == 1 for j in range(20))
    assert code.count("\nterm 1 ") == code.count(r"\bottomrule") > 1
    assert code.count(r"\caption") == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="There is no pdflatex on PATH.")
def test_wide_latex_tables_stay_on_the_page(tmp_path):
    prose = Table("Prose", {name: ["Some words that go on. " * 5] for name in "abc"})
    code = tables_latex([wide(3, 6), wide(3, 20), wide(30, 20), prose])
    opening = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{opening}\n{code}\\end{{document}}")
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "a.tex"], cwd=tmp_path)
    assert b"Overfull" not in log
