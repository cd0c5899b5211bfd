"""What is wrong in a file is named by its file, row and column, through any function."""

import pytest

import betahat as bh
from betahat.data.opening import open_source
from tests.support import codes


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Saves a title, a blank line, and the columns y and x. Cell i is in row i + 4."""
    monkeypatch.chdir(tmp_path)

    def saved(cell, n=60):
        rows = "".join(f"{i * 7 % 11},{cell(i)}\n" for i in range(n))
        (tmp_path / "t.csv").write_text(f"Datos\n\ny,x\n{rows}", "utf-8")
        return "t.csv"

    return saved


@pytest.mark.parametrize("n", [60, 30_000])
@pytest.mark.parametrize("method", [bh.lm, bh.tree, bh.knn])
def test_a_stray_word_is_never_a_factor(saved, method, n):
    path = saved(lambda i: "5,2x".join('""') if i == 16 else i * 1.5, n)
    with pytest.raises(bh.BetahatError, match=r"'x' .* '5,2x' in row 17 .*row 20 of 't.csv'.* Fix"):
        method("y ~ x", path)
    with pytest.warns(bh.BetahatWarning, match="'x' of 't.csv' has '5,2x' in row 20, among num"):
        bh.read(path)


def test_codes_are_not_strays(saved):
    assert not codes(open_source(saved(lambda i: f"A/{i}" if i % 5 == 0 else 1000 + i)).origin)[1:]


@pytest.mark.parametrize("n", [60, 30_000])
def test_levels_that_differ_by_case(saved, n):
    path = saved(lambda i: "male" if i == 16 else ["Male", "Female"][i % 2], n)
    for result in bh.lm("y ~ x", path), bh.tree("y ~ x", path):
        [finding] = (x for x in result.findings if x.code == "similar_levels")
        assert "'x' of 't.csv' has 'male' in row 20 and 'Male' in row 4" in finding.message


def test_an_identifier_as_a_factor(saved):
    with pytest.warns(bh.BetahatWarning):
        fit = bh.lm("y ~ x", saved(lambda i: f"P{i:03}"))
    assert "'x' has 60 levels in 60 rows, such as 'P000' in 't.csv'" in str(fit.findings)


def test_a_models_errors_give_the_files_row_in_a_sample_too(saved):
    path = saved(lambda i: -1 if i > 57 else 1 + i)
    for data in path, open_source(path):
        with pytest.raises(bh.BetahatError, match=r"row 59 of the data \(row 62 of 't.csv'\)"):
            bh.lm("y ~ log(x)", data)
    with pytest.raises(bh.BetahatError, match=r"row 6[23] of 't.csv'"):
        bh.tree("y ~ log(x)", path, sample=59)


def test_a_name_in_another_case(saved):
    assert bh.lm("Y ~ X", saved(str)).tidy()["term"][1] == "x"


def test_ids_keep_their_spelling(saved):
    spellings = ["1.10", "1.1", "1e3", "1000", "7.0"]
    fit = bh.recommender(saved(lambda i: spellings[i % 5]), user="y", item="x")
    assert sorted(fit.tidy()["x"]) == ["1.1", "1.10", "1000", "1e3", "7"]
    assert bh.read(saved(lambda i: f"+3460011{i:04}"))["x"][0] == "+34600110000"


@pytest.mark.parametrize(
    "lines",
    [
        ["good food", "nice view", "slow; rude"],
        ["Good food, bad service", "Nice view, fine staff", "Too slow, so rude"],
        ["Muy bien, gracias", "Caro, lento, malo", "Cuesta 3,5 euros"],
    ],
)
def test_a_column_of_sentences(read, lines):
    assert read("\n".join(["texto", *lines])).frame.to_dict(as_series=False) == {"texto": lines}


def test_one_column_by_option(read):
    assert read("a b\nc d\n", separator="none").frame.rows() == [("c d",)]


@pytest.mark.parametrize("text", ['[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]', "<html>\n<table>\n<tr>"])
def test_other_kinds_of_text_are_refused(read, text):
    with pytest.raises(bh.BetahatError, match="not a table of delimited text"):
        read(text)
