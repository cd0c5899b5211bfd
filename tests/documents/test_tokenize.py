import re
import sys
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import Stemmer
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.documents import words
from betahat.documents.languages import CODES
from tests.documents.corpora import NOTES, PLAIN, zipf_texts
from tests.support import codes, reference

tokenize = bh.text.tokenize
WHOLE = {"stem": False, "stop_words": False}


@pytest.mark.parametrize("language", reference("terms")["stems"])
def test_stems_are_those_of_snowballc(language):
    case = reference("terms")["stems"][language]
    assert tokenize(case["text"], language=language) == case["stems"]


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("Muñeca, año; ¿ano?", "es", "muñeca año ano"),
        ("Tôi ở Hà Nội, ý của y tá", "vi", "tôi ở hà nội ý của y tá"),
        ("hoà hòa thuỷ khoẻ quý hoàn Ðà", "Tiếng Việt", "hòa hòa thủy khỏe quý hoàn đà"),
        ("Ações d’água", "pt-BR", "ações água"),
        ("l'homme qu'il aujourd'hui", "fr", "homme il aujourd'hui"),
        ("ISPARTA İzmir", "tr", "ısparta izmir"),
        ("हिन्दी भाषा।", "hi", "हिन्दी भाषा"),
        ("don’t don´t 'dogs' ﬁne Ｆｕｌｌ co\u00adop", "en", "don't don't dogs fine full coop"),
        ("3.5 or 1,200. B-12 a_b vitamin C", "en", "3.5 or 1,200 b 12 a b vitamin c"),
        ("ok👍👍 中文", "none", "ok 👍 👍 中 文"),
    ],
)
def test_words_composed_or_decomposed(text, language, expected):
    for form in "NFC", "NFD":
        written = unicodedata.normalize(form, text)
        assert tokenize(written, language=language, **WHOLE) == expected.split()


def test_the_defaults_keep_one_letter_words_and_words_with_a_subject():
    assert tokenize("Tôi ở Hà Nội và có ý") == ["ở", "hà", "nội", "ý"]
    assert tokenize("El año y el ano") == ["año", "ano"]
    assert tokenize("the computer is on fire") == ["comput", "fire"]
    assert tokenize("the computer is on fire", stop_words="broad") == []
    assert tokenize("El Niño del mar", stop_words={"NIÑO"}, stem=False) == ["el", "del", "mar"]


def test_folding_matches_words_typed_without_accents():
    fold = {"fold_accents": True}
    assert tokenize("informações", language="pt", **fold) == tokenize(
        "informacoes", language="pt", **fold
    )
    assert tokenize("año pingüino tambien", language="es", stem=False, **fold) == [
        "año",
        "pinguino",
    ]
    assert tokenize("Đường phố", language="vi", **fold) == ["duong", "pho"]
    assert tokenize("мой हिन्दी", **PLAIN, **fold) == ["мой", "हिन्दी"]


def test_case_numbers_and_ngrams():
    assert tokenize(
        "The US and us 12 a1", language="en", lowercase=False, numbers=False, **WHOLE
    ) == [*("The", "US", "and", "us", "a1")]
    assert tokenize("state of the art, new idea", language="en", ngrams=2) == [
        *("state", "art", "new", "idea", "state art", "new idea")
    ]
    assert tokenize(["a b c d", "e", "f g"], ngrams=(2, 3), **PLAIN) == [
        *(["a b", "b c", "c d", "a b c", "b c d"], [], ["f g"])
    ]


def test_lemmas(monkeypatch):
    assert tokenize("The mice were running", language="en", lemmas=True) == ["mouse", "run"]
    with pytest.raises(bh.BetahatError, match="no lemmas for the language 'vietnamese'"):
        tokenize("xin chào", language="vi", lemmas=True)
    monkeypatch.setitem(sys.modules, "simplemma", None)
    with pytest.raises(bh.BetahatError, match="pip install simplemma"):
        tokenize("mice", language="en", lemmas=True)


def test_every_snowball_language_is_known():
    for language in set(Stemmer.algorithms()) - {"porter", "dutch_porter"}:
        assert len(tokenize("xyzzy", language=CODES[language])) == 1
    with pytest.raises(bh.BetahatError, match=r"Did you mean 'spanish'.*portuguese.*vietnamese"):
        tokenize("hola", language="spansh")


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("spanish", NOTES),
        ("english", ["The wing stalls at a high angle of attack."]),
        ("portuguese", ["A comida não é boa, mas o serviço do hotel foi rápido."]),
        ("vietnamese", ["Món ăn của nhà hàng này rất ngon và rẻ."]),
        ("french", ["Le service est lent, mais nous avons aimé les plats et la vue de la salle."]),
        ("none", ["x1 x2", "sku 1234"]),
    ],
)
def test_the_language_is_recognised(language, texts):
    vectors = bh.text.vectorize(texts)
    assert vectors.glance()["language"] == language
    assert ("language_unknown" in codes(vectors)) == (language == "none")


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.text("abAB19éñжạ .,'-!\n\0", max_size=25), max_size=5))
def test_the_scanner_agrees_with_a_regular_expression(texts):
    word = r"[^\W_]+(?:(?:'(?=[^\W\d_])|(?<=[0-9])[.,](?=[0-9]))[^\W_]+)*"
    assert tokenize(texts, **PLAIN) == [re.findall(word, text.lower()) for text in texts]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text(st.characters(), max_size=30), st.sampled_from(["es", "vi", "tr", "ar", "none"]))
def test_any_text_gives_plain_terms(text, language):
    terms = tokenize(text, language=language, fold_accents=True)
    assert all(term and not re.search(r"[ \n]", term) for term in terms)


def test_batches_and_threads_change_nothing(monkeypatch):
    texts = zipf_texts(600, 30_000, 40)
    whole = tokenize(texts, ngrams=2, **PLAIN)
    assert [own[: len(text.split())] for own, text in zip(whole, texts, strict=True)] == [
        text.split() for text in texts
    ]
    monkeypatch.setattr(words, "_BATCH_BYTES", 3_000)
    assert tokenize(texts, ngrams=2, **PLAIN) == whole


def test_every_kind_of_input(tmp_path):
    texts, expected = ["Niño feliz", None, "río"], [["niño", "feliz"], [], ["río"]]
    frame = pl.DataFrame({"n": [1, 2, 3], "nota": texts})
    frame.write_csv(tmp_path / "notes.csv")
    frame.write_parquet(tmp_path / "notes.parquet")
    for data in (
        *(
            texts,
            iter(texts),
            np.array(texts, object),
            pd.Series(texts),
            pd.Series(texts, dtype=object),
        ),
        *(
            frame,
            frame["nota"],
            frame.lazy(),
            frame.to_pandas(),
            frame.cast({"nota": pl.Categorical}),
        ),
        *(tmp_path / "notes.csv", tmp_path / "notes.parquet", {"nota": texts}),
    ):
        assert tokenize(data, **PLAIN) == expected
    assert tokenize(str(tmp_path / "notes.csv"), column="NOTA", **PLAIN) == expected


def test_a_folder_of_files_as_people_save_them(tmp_path):
    text = "La canción del niño español está aquí.\r\nAdiós, señor."
    (tmp_path / "old").mkdir()
    for name, encoding in ("2.txt", "utf-8-sig"), ("10.TXT", "utf-16"), ("old/a.txt", "cp1252"):
        (tmp_path / name).write_bytes(text.encode(encoding))
    (tmp_path / "scan.pdf").write_bytes(b"%PDF")
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    assert tokenize(tmp_path) == [tokenize(text)] * 3
    vectors = bh.text.vectorize(str(tmp_path), weighting="counts")
    assert vectors.table()["file"].to_list() == ["2.txt", "10.TXT", "old/a.txt"]
    assert {"encoding", "files_left_out"} <= set(codes(vectors))
    assert len(tokenize(tmp_path / "2.txt")) == 2
    with pytest.raises(bh.BetahatError, match="is the data of this result"):
        vectors.save(tmp_path / "2.txt")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([["a", "b"]], {}, "Document 1 is of type list"),
        (3, {}, "must be a list of strings"),
        ({"x": [1.5]}, {}, "None of the columns 'x' holds text"),
        ({"x": [1.5]}, {"column": "x"}, "'x' holds no text"),
        ({"a": ["one"], "b": ["two"]}, {}, "Several columns hold text"),
        ("a", {"ngrams": 9}, "ngrams must be"),
        ("a", {"stop_words": "spanish"}, "stop_words must be"),
        ("a", {"stem": "yes"}, "stem must be True or False"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        tokenize(data, **options)


@pytest.mark.parametrize(
    "texts",
    [["car bus", "car truck", "red car"], ["care plan", "health care"], ["sea ice", "deep sea"]],
)
def test_an_english_noun_is_not_dropped_as_a_foreign_stop_word(texts):
    assert tokenize(texts) == [text.split() for text in texts]


def test_vietnamese_is_recognised_by_its_letters():
    assert tokenize("Sản phẩm tốt, khoẻ") == ["sản", "phẩm", "tốt", "khỏe"]


def test_folding_keeps_portuguese_stems_and_vietnamese_words():
    text = "informação informações informacao agradável possível experiência"
    assert tokenize(text, language="pt", fold_accents=True) == [
        *("inform", "inform", "inform", "agrad", "possivel", "experient")
    ]
    assert tokenize("thi thì ao do", language="vi", fold_accents=True) == ["thi", "ao", "do"]


def test_a_document_is_not_lost_as_a_header(tmp_path):
    path = tmp_path / "bare.csv"
    path.write_text('"Good food, bad service"\nNice view\n"Noisy, small"\n')
    for read in tokenize, bh.text.vectorize(["good food", "nice view"]).transform:
        with pytest.raises(bh.BetahatError, match="headed 'Good food, bad service', which reads"):
            read(path)
    assert len(tokenize(path, column="Good food, bad service")) == 2
    path.write_text("text\nGood food, bad service\nNice view, fine staff\nToo noisy, too small\n")
    assert len(tokenize(path)) == 3


def test_keys_and_named_documents_are_not_taken_for_a_column_of_text():
    with pytest.raises(bh.BetahatError, match="Several columns"):
        tokenize({"url": ["https://example.org/products/12345678"], "title": ["red car"]})
    with pytest.raises(bh.BetahatError, match="each value of this one is a string"):
        tokenize({"a": "A long review of the hotel", "b": "Bad"})
