import numpy as np
import polars as pl
import pytest

import betahat as bh
from tests.documents.corpora import NOTES
from tests.support import assert_close, codes, reference, table

sentiment = bh.text.sentiment
OWN = {"bueno": 2, "Malo": -1, "no está mal": 1, "mal": -3, "parado": -1}


def test_plain_sentences_score_as_in_vader():
    stored = reference("text")["vader"]
    scores = sentiment(list(stored)).scores
    assert_close(scores / np.sqrt(scores**2 + 15), list(stored.values()), 0, 5e-5)


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("Buenas camas y baños parados", 1),
        ("no es muy bueno", -2),
        ("no es lo que bueno", 2),
        ("No, es bueno", 2),
        ("no está mal", 1),
        ("no está mal bueno", 3),
        ("está mal", -3),
        ("para mí", 0),
        ("", 0),
    ],
)
def test_negations_phrases_and_stems(text, score):
    assert sentiment(["nunca", text, "malo"], lexicon=OWN, language="es").scores.tolist() == [
        0,
        score,
        -1,
    ]


def test_a_lexicon_in_a_file(tmp_path):
    (tmp_path / "words.csv").write_text("từ,loại\ntuyệt vời,positive\ntệ,Negative\n", "utf-8")
    texts = ["Phim này tuyệt vời", "không tệ", "rất tệ", None]
    fit = sentiment(texts, lexicon=tmp_path / "words.csv", language="vi")
    assert fit.tidy()["sentiment"].to_list() == ["positive", "positive", "negative", None]
    assert fit.top_terms().rows() == [("tuyệt vời", 1, 1, 0, 1), ("tệ", -1, 1, 1, 0)]
    fit.save(tmp_path / "fit.bh")
    assert_close(bh.load(tmp_path / "fit.bh").predict(texts), fit.scores)
    assert sentiment("not good", negations=False).scores.tolist() == [1.9]


def test_it_beats_chance_on_reviews():
    data = table("sentiment_en.csv")
    assert ((sentiment(data).scores > 0) == data["label"].to_numpy()).mean() > 0.8


def test_a_language_with_no_lexicon_is_refused():
    for texts, options in (NOTES, {}), (["good"], {"language": "pt"}):
        with pytest.raises(bh.BetahatError, match="no sentiment lexicon"):
            sentiment(texts, **options)
    with pytest.raises(bh.BetahatError, match="If they are in English, say so"):
        sentiment("Con: spotty service.")
    for lexicon in {"bueno": "mucho"}, {"!": 1}, {"a": ["x"], "b": [1], "c": [2]}:
        with pytest.raises(bh.BetahatError, match="lexicon"):
            sentiment(NOTES, lexicon=lexicon)


def test_a_doubt_about_the_language_is_a_warning():
    with pytest.warns(bh.BetahatWarning, match="scored as English"):
        assert codes(sentiment(["excelente"])) == ["language_unknown", "no_words_scored"]
    with pytest.warns(bh.BetahatWarning, match="negations"):
        assert "Not recognised" in str(sentiment("No me gusta", lexicon={"gusta": 1}))
    assert sentiment("No me gusta", lexicon={"gusta": 1}, language="es").scores.tolist() == [-1]


def test_new_documents_in_another_language(command):
    fit = sentiment("Great", language="en")
    assert fit.predict("Horrible").tolist() == [-2.5]
    with pytest.warns(bh.BetahatWarning, match="in Spanish, but are scored as English"):
        fit.predict("La comida es horrible")
    fit.save("fit.bh")
    pl.DataFrame({"text": ["A comida não é boa"]}).write_csv("new.csv")
    assert "in Portuguese" in command("predict fit.bh new.csv")[2]


def test_entries_with_symbols_are_left_out():
    lexicon = {"a+": 2, ":D": 2, ":)": 1, "well-made": 1}
    scored = sentiment(["a vitamin D", "well made"], lexicon=lexicon, language="en")
    assert scored.scores.tolist() == [0, 1]
    assert "'a+', ':D', ':)'" in str(scored)


def test_a_lexicon_with_no_header_keeps_its_first_word(tmp_path):
    (tmp_path / "words.csv").write_text("bueno,positivo\nmalo,negativo\nfeo,negativo\n")
    assert sentiment(["es bueno", "es feo"], lexicon=tmp_path / "words.csv").scores.tolist() == [
        1,
        -1,
    ]


def test_nothing_to_score():
    assert "no rows" not in str(sentiment("It is on at six"))
    with pytest.raises(bh.BetahatError, match="Every document in 'text' is missing"):
        sentiment(pl.Series([None], dtype=pl.String))
