"""Reports of several results, and the export of any result's tables."""

import dataclasses
import html
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
from betahat.core.values import Facts, Table
from tests.render.test_html import Parsed
from tests.results.examples import SAVED
from tests.support import table

MIXED = table("mixed")
FIT = bh.lm("y ~ x + a", MIXED)
TEST = bh.t_test("y ~ b", MIXED)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path):
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.bh")), ids=lambda path: path.stem)
def test_every_kind_exports_each_of_its_tables(path):
    result = bh.load(path)
    parts = [part for part in result._page().parts if isinstance(part, Table | Facts)]
    count = sum(isinstance(x, Table) or dict(x.items).keys() != {"Event"} for x in parts)
    latex = result.to_latex()
    assert (
        latex.count(r"\bottomrule") - latex.count(r"\par\medskip") - latex.count("{-1}\n") == count
    )
    # Beyond these, pdfLaTeX stops at a character that it does not know.
    assert {x for x in latex if ord(x) > 0xFF} <= set("→…–—‘’“”")
    assert result.to_markdown().count("\n| :-") + result.to_markdown().count("\n| --") == count
    assert result.to_markdown("tidy").count("|\n") == len(result.tidy()) + 2


def test_a_table_is_picked_by_title_or_number():
    assert FIT.to_markdown("coefficients") == FIT.to_markdown(1) != FIT.to_markdown(2)
    assert FIT.to_markdown() == f"{FIT.to_markdown(1)}\n{FIT.to_markdown(2)}"
    for wanted in ("Coeficients", 0, 3, True, "", 1.0):
        with pytest.raises(bh.BetahatError, match="among 1 or 'Coefficients', 2, 'tidy'"):
            FIT.to_latex(wanted)


def test_an_exported_table_keeps_the_caution_about_selection():
    assert "ignore the selection" in bh.step(FIT).to_latex("Coefficients")


def test_the_ending_picks_the_format_and_a_failure_leaves_the_old_file(tmp_path):
    FIT.export("a.md")
    FIT.export("a.TEX")
    with pytest.raises(bh.BetahatError, match=r"must end in \.md"):
        FIT.export("a.docx")
    with pytest.raises(bh.BetahatError, match="no table"):
        FIT.export("a.md", 9)
    written = {path.name: read(path) for path in tmp_path.iterdir()}
    assert written == {"a.md": FIT.to_markdown(), "a.TEX": FIT.to_latex()}


def test_only_several_results_have_contents(tmp_path):
    TEST.report("one.html", title="Mine")
    bh.report([TEST, TEST], path="two.html")
    one, two = Parsed(read(tmp_path / "one.html")), Parsed(read(tmp_path / "two.html"))
    assert not one.all("nav")
    assert one.text.split()[0] == "Mine"
    assert [link["href"] for link in two.all("a")] == [f"#{x['id']}" for x in two.all("article")]
    assert len(one.all("h1")) == len(two.all("h1")) == 1


def test_the_conclusion_is_said_once(tmp_path):
    TEST.report("test.html")
    assert Parsed(read(tmp_path / "test.html")).text.count("The mean of y is") == 1


def test_the_contents_point_out_invalid_numbers(tmp_path):
    with pytest.warns(bh.BetahatWarning):
        parted = bh.glm("e ~ x", MIXED.with_columns(e=pl.col("x") > 0), family="binomial")
    bh.report(TEST, dataclasses.replace(parted, frame=None), path="two.html")
    assert read(tmp_path / "two.html").count("Some of its numbers cannot be used") == 1


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        ((), {}, "at least one result"),
        (({},), {}, "at least one result"),
        ((FIT, "saved.bh"), {}, "number 2 is a str"),
        ((FIT,), {"title": 3}, "title must be text"),
        ((FIT,), {"path": "absent/a.html"}, "does not exist"),
    ],
)
def test_a_bad_call_writes_nothing(results, options, message, tmp_path):
    with pytest.raises(bh.BetahatError, match=message):
        bh.report(*results, **{"path": "a.html", **options})
    assert not list(tmp_path.iterdir())


def test_no_result_has_its_data_written_over():
    MIXED.write_csv("data.csv")
    from_file = bh.lm("y ~ x", "data.csv")
    for last in (from_file, bh.model_table(from_file)):
        with pytest.raises(bh.BetahatError, match="is the data"):
            bh.report(FIT, last, path="data.csv")


def test_the_commands(tmp_path, capsys):
    FIT.save("a.bh")
    TEST.save("b.bh")
    assert run(["report", "a.bh", "b.bh", "--names", "One", "Two", "--output", "x.html"]) == 0
    assert '<a href="#result-2">Two</a>' in read(tmp_path / "x.html")
    assert run(["export", "a.bh", "--table", "1"]) == 0
    assert capsys.readouterr().out == FIT.to_markdown(1)
    assert run(["model-table", "a.bh", "a.bh", "--stars", "--output", "x.tex"]) == 0
    assert read(tmp_path / "x.tex") == bh.model_table(FIT, FIT, stars=True).to_latex()
    for refused in (
        "report --output y.html",
        "report a.bh b.bh --output a.bh",
        "report a.bh absent.bh --output y.html",
        "report a.bh b.bh --names One --output y.html",
        "export a.bh --output y.csv",
        "model-table a.bh b.bh --output y.tex",
    ):
        assert run(refused.split()) == 2
    assert not list(tmp_path.glob("y.*"))


def test_a_star_import_leaves_scikit_learn_alone():
    program = (
        "import sys, betahat; from betahat import *;"
        "print('sklearn' in sys.modules, 'sklearn' in dir(), betahat.sklearn.__name__)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "False False betahat.sklearn\n"


def test_exported_coefficients_carry_the_event_and_the_warning():
    data = {"x": range(8), "won": ["no"] * 4 + ["yes"] * 4}
    with pytest.warns(bh.BetahatWarning, match="separation"):
        fit = bh.glm("won ~ x", data, family="binomial")
    first = fit.to_latex().partition(r"\end{table}")[0]
    for text in (first, fit.to_markdown(1), fit.to_markdown("tidy")):
        assert all(x in text for x in ("(Intercept)", "Event: won = yes.", "separation"))


def test_a_comparison_gives_its_conclusion_once(tmp_path):
    result = bh.load(SAVED / "format1" / "compare.bh")
    result.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("has the best held-out") == 1


def test_a_call_with_numpy_scalars_in_its_options_runs_without_numpy():
    data = table("mixed")
    options = {"stop_words": np.array(["north"]), "ngrams": (np.int64(1), np.int64(2))}
    result = bh.text.vectorize(data, column="h", **options)
    assert eval(result.call, {"bh": bh, "data": data}).to_json() == result.to_json()


@pytest.mark.parametrize("judge", [bh.confusion, bh.roc])
@pytest.mark.parametrize("rows", [110, MIXED.height // 2])
def test_a_call_tells_held_out_rows_from_the_training_rows(judge, rows):
    data, new_data = MIXED[:rows], MIXED[rows:]
    result = judge(bh.lda("b ~ x + y", data), new_data)
    again = eval(result.call, {"bh": bh, "data": data, "new_data": new_data})
    assert again.to_json() == result.to_json()


def calls_in(path):
    return [html.unescape(x) for x in re.findall("<pre><code>(.*?)</code>", read(path), re.S)]


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_different_frames_have_different_names_in_a_report(library, tmp_path):
    one = MIXED.with_columns(data=pl.col("z"))
    two = one.with_columns(y=pl.col("y").reverse())
    if library == "pandas":
        one, two = one.to_pandas(), two.to_pandas()
    first, second = bh.lm("y ~ data", one), bh.lm("y ~ data", two)
    results = [first, second.check(), bh.cor(one), bh.model_table(second, first)]
    bh.report(results, path="several.html")
    for result, call in zip(results, calls_in(tmp_path / "several.html"), strict=True):
        assert str(eval(call, {"bh": bh, "data1": one, "data2": two})) == str(result)
    assert str(eval(results[3].call, {"bh": bh, "data1": two, "data2": one})) == str(results[3])


def test_one_frame_keeps_its_name_in_a_report(tmp_path):
    bh.report(FIT, TEST, bh.model_table(FIT, FIT), path="several.html")
    expected = [FIT.call, TEST.call, f"bh.model_table({FIT.call}, {FIT.call})"]
    assert calls_in(tmp_path / "several.html") == expected


def test_a_call_writes_out_an_array_of_columns():
    assert "columns=['x', 'y']" in bh.kmeans(MIXED, 2, columns=np.array(["x", "y"])).call
