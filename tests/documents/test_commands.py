import json
from pathlib import Path

import polars as pl
import pytest

import betahat as bh
from tests.documents.corpora import NOTES


@pytest.fixture
def run(command):
    pl.DataFrame({"id": [*"abcde"], "nota": NOTES, "mano": [0, 1, 0, 0, 1]}).write_csv("notes.csv")

    def output(line):
        status, out, error = command(line)
        assert status == 0, error
        return out

    return output


def test_search_from_a_saved_index(run, command):
    run("text index notes.csv --id id --scoring tfidf --save notes.bh")
    hits = json.loads(run("text search notes.bh 'Artritis mano izquierda' -k 2 --json"))["tidy"]
    assert [(hit["id"], round(hit["score"], 5)) for hit in hits] == [("b", 1), ("e", 0.48071)]
    assert run("text search notes.bh zebra") == "No document matches.\n"
    assert run("text similar notes.bh b").splitlines()[1].startswith("e ")
    Path("more.csv").write_text("id,nota\nf,=rodilla \x1b[31m\n")
    run("text add notes.bh more.csv --save all.bh")
    assert "\x1b" not in run("text search all.bh rodillas")
    Path("queries.txt").write_text("codo\nrodilla\n")
    run("text search all.bh --queries queries.txt --output hits.csv")
    assert bh.read("hits.csv")["excerpt"][1].startswith("'=")
    Path("judged.csv").write_text("query,id\n1,a\n2,a\n")
    assert (
        json.loads(run("text evaluate all.bh queries.txt judged.csv --json"))["glance"]["map"]
        == 0.5
    )
    assert "is already an input" in command("text add notes.bh more.csv --save notes.bh")[2]


def test_vectors_go_into_kmeans_and_pca(run, command):
    run("text vectorize notes.csv --weighting counts --no-stem --matrix m.csv --save v.bh")
    assert bh.read("m.csv")["reumatoide"].to_list() == [2] * 5
    assert "k-means" in run("kmeans v.bh 2 --save k.bh")
    assert run("predict k.bh notes.csv").startswith("id,nota,mano,cluster\n")
    assert "Principal components" in run("pca v.bh")
    assert "needs one that `betahat text index --save` wrote" in command("text search v.bh a")[2]


def test_models_of_text(run):
    run("text classifier notes.csv --label mano --save c.bh")
    Path("new.txt").write_text("dolor, en la mano\ncodo\n")
    assert len(json.loads(run("predict c.bh new.txt --json"))["tidy"]) == 2
    assert "Confusion" in run("confusion c.bh notes.csv")
    assert "AUC" in run("roc c.bh notes.csv")
    assert "Cross-validation" in run("text classifier notes.csv --label mano --folds 2")
    run("text topics notes.csv 2 --method nmf --augment mixed.parquet")
    assert bh.read("mixed.parquet").columns[-3:] == ["topic", "topic_1", "topic_2"]
    assert json.loads(run("text sentiment 'It is not bad' --json"))["tidy"][0]["score"] == 2.5
    assert "muñec, man" in run("text tokenize 'Las muñecas y la mano'")


def test_a_txt_file_that_has_the_named_column_is_a_table(run):
    Path("table.txt").write_text("text\tstars\ngood food\t5\nbad food\t1\n")
    assert bh.text.classifier("table.txt", label="stars").glance()["n"] == 2
    for line in "classifier table.txt --label", "index table.txt --id", "vectorize table.txt --by":
        assert json.loads(run(f"text {line} stars --json"))["glance"]["n"] == 2


def test_a_language_is_not_taken_for_a_stop_word(run, command):
    assert "goes in --language" in command("text tokenize 'la mano' --stop-words spanish")[2]
    assert run("text tokenize 'red car' --stop-words car,").endswith(" red\n")
