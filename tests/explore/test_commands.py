import json

import pytest

import betahat as bh
from betahat.cli import run
from tests.support import REFERENCE

MIXED = str(REFERENCE / "mixed.csv")


@pytest.mark.parametrize(
    ("words", "result"),
    [
        (
            ["describe", MIXED, "--columns", "x,h", "Annual Income (k$)", "--by", "a"],
            lambda: bh.describe(MIXED, columns=["x", "h", "Annual Income (k$)"], by="a"),
        ),
        (
            ["cor", MIXED, "--method", "spearman", "--adjust", "BH", "--missing", "complete"],
            lambda: bh.cor(MIXED, method="spearman", adjust="BH", missing="complete"),
        ),
        (
            ["chisq-test", "b ~ flag", MIXED, "--no-correct", "--weights", "k"],
            lambda: bh.chisq_test("b ~ flag", MIXED, correct=False, weights="k"),
        ),
    ],
)
def test_a_command_gives_what_its_function_does(words, result, capsys):
    assert run([*words, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(result().to_json())


def test_the_scatter_matrix_has_a_file_of_its_own(tmp_path):
    picture = tmp_path / "pairs.png"
    words = ["cor", MIXED, "--columns", "x,y", "--pairs", str(picture)]
    assert run([*words, "--plot", str(picture)]) == 2
    assert not picture.exists()
    assert run(words) == 0
    assert picture.read_bytes().startswith(b"\x89PNG")
