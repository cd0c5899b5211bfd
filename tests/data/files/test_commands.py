"""What commands read beside their data, and what they must not do to files or the terminal."""

from pathlib import Path

import polars as pl
import pytest

import betahat as bh
from betahat.data.files.writer import write_parts

RATINGS = "u,i,r\n" + "".join(
    f"{u},{item},{1 + (u + at) % 5}\n" for u in range(9) for at, item in enumerate(["1.1", "1.10"])
)


@pytest.fixture
def model(command):
    assert command("lm y~x mixed.csv --save m.bh")[0] == 0


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    "line",
    [
        "predict m.bh mixed.csv --output link.csv",
        "predict m.bh link.csv --output mixed.csv",
        "predict m.bh mixed.csv --output hard.csv",
        "predict m.bh mix*.csv --output here/mixed.csv",
        "lm y~x mix*.csv --save link.csv",
        "describe link.csv --report mixed.csv",
    ],
)
def test_an_input_is_not_written_over_by_another_name(command, line):
    before = Path("mixed.csv").read_bytes()
    Path("link.csv").symlink_to("mixed.csv")
    Path("here").symlink_to(".")
    Path("hard.csv").hardlink_to("mixed.csv")
    assert "already an input" in command(line)[2]
    with pytest.raises(bh.BetahatError, match="the data itself"):
        bh.predict(bh.load("m.bh"), "mix*.csv", "link.csv")
    assert Path("mixed.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.xlsx"])
def test_an_interrupted_write_leaves_the_old_file_whole(tmp_path, name):
    def parts():
        yield from [pl.DataFrame({"x": [1]})] * 3
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_parts(parts(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    "line", ["predict m.bh t.csv", "lm y~g t.csv", "lm g~y t.csv", "describe t.csv"]
)
def test_control_codes_do_not_reach_the_terminal(command, line):
    labels = ["\x1b]0;a\a", "\x9b2J", "\u202eb"]
    rows = "".join(f"{i % 4},{i},{labels[i % 3]}\n" for i in range(12))
    Path("t.csv").write_text("y,x,g\n" + rows, "utf-8")
    shown = "".join(command(line)[1:])
    assert shown
    assert not set(shown) & set("\x1b\a\x9b\u202e")


def test_the_locale_options_reach_a_second_table(command):
    Path("r.csv").write_text(RATINGS)
    Path("i.csv").write_bytes("i;title;size\n1.1;Łódź;1.234\n1.10;Żory;950\n".encode("cp1250"))
    line = "recommender r.csv --user u --item i --rating r --items i.csv --method content"
    assert command(f"{line} --encoding cp1250 --decimal , --save m.bh")[0] == 0
    assert "Łódź" in command("similar m.bh 1.10")[1]


@pytest.mark.usefixtures("command")
def test_predict_reads_a_file_as_its_model_would():
    Path("r.csv").write_text(RATINGS)
    fit = bh.recommender("r.csv", user="u", item="i", rating="r")
    bh.predict(fit, "r.csv", "out.parquet")
    assert bh.read("out.parquet")["i"][:2].to_list() == ["1.1", "1.10"]
    Path("lines.txt").write_text("good food, fine view\nawful\n")
    bh.predict(bh.text.sentiment("lines.txt", language="en"), "lines.txt", "out.csv")
    assert (bh.read("out.csv")["score"] > 0).to_list() == [True, False]
