import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import betahat as bh
from tests.documents.corpora import PLAIN, zipf_texts
from tests.support import assert_close, codes, table

classifier = bh.text.classifier
DATA = pl.DataFrame({"text": zipf_texts(150, 80, 6, topics=3), "kind": [*"abc"] * 50})


@pytest.mark.parametrize(
    ("name", "least"), [("sentiment_en.csv", 0.84), ("sentiment_es.csv.gz", 0.72)]
)
def test_accuracy_with_every_fifth_row_held_out(name, least):
    data = table(name)
    held = np.arange(data.height) % 5 == 4
    judged = bh.confusion(classifier(data.filter(~held), label="label"), data.filter(held)).glance()
    assert judged["accuracy"] >= least
    assert judged["measured_on"] == "held-out rows"


def test_naive_bayes_is_scikit_learns():
    fit = classifier(DATA, label="kind", method="naive_bayes", ngrams=1, **PLAIN)
    x = CountVectorizer().fit_transform(DATA["text"])
    assert_close(
        fit.predict_proba(DATA).to_numpy(), MultinomialNB().fit(x, DATA["kind"]).predict_proba(x)
    )


@pytest.mark.parametrize("kinds", ["ab", "abc"])
def test_the_logistic_fit_is_at_the_penalised_optimum(kinds):
    data = DATA.filter(pl.col("kind").is_in([*kinds]))
    fit = classifier(data, label="kind", penalty=0.5, **PLAIN)
    residuals = data["kind"].to_dummies().to_numpy() - fit.predict_proba(data).to_numpy()
    x = fit._features(fit.vocabulary.opened(data))
    # Two classes have one row of coefficients, which is the difference of ours.
    assert_close(residuals.T @ x, (1 if len(kinds) == 2 else 0.5) * fit.coefficients, atol=1e-4)


def test_negations_are_kept_even_with_stop_words():
    texts = ["es bueno", "no es bueno", "es malo", "no es malo"] * 5
    fit = classifier(texts, label=[1, 0, 0, 1] * 5, language="es", stop_words=True)
    assert fit.predict(texts[:4]).tolist() == [1, 0, 0, 1]
    assert fit.top_terms(1)["word"].to_list() == ["no bueno", "no malo"]
    assert fit.explain("No es bueno").row(0)[:3] == (0, "no buen", "no bueno")
    assert fit.importance()["word"][0] in ("no bueno", "no malo")


def test_cross_validation_learns_the_terms_in_each_fold():
    noise = DATA.with_columns(pl.col("kind").shuffle(seed=1))
    fit = classifier(noise, label="kind", **PLAIN)
    assert bh.confusion(fit).glance()["accuracy"] > 0.8
    assert bh.confusion(fit, noise).glance()["measured_on"] == "training rows"
    assert bh.cross_validate(fit, folds=5).glance()["accuracy"] < 0.45
    real = classifier(DATA["text"].to_list(), label=DATA["kind"], **PLAIN)
    tuned = bh.cross_validate(real, folds=3, grid={"ngrams": [1, 2]})
    assert tuned.glance()["accuracy"] > 0.8
    assert tuned.best.predict(DATA["text"][:3]).size == 3
    with pytest.raises(bh.BetahatError, match="not of text"):
        bh.vote(real, tuned.best)


def test_missing_texts_and_labels():
    data = DATA.filter(pl.col("kind") != "c").to_pandas()
    data.loc[0, "text"] = data.loc[1, "kind"] = None
    fit = classifier(data, label="kind", positive="a", **PLAIN)
    assert (fit.glance()["n"], fit.glance()["n_dropped"], codes(fit)) == (98, 2, ["rows_dropped"])
    assert fit.predict([None, "", "w1"])[0] is None
    assert fit.predict([]).size == 0
    assert bh.roc(fit).glance()["event"] == "kind = a"
    assert bh.cross_validate(fit, folds=3).glance()["n"] == 98
    assert list(fit.augment())[:3] == ["text", "kind", "predicted"]


def test_subfolders_are_classes(tmp_path):
    for i, (text, kind) in enumerate(DATA.head(30).rows()):
        (tmp_path / kind).mkdir(exist_ok=True)
        (tmp_path / kind / f"{i}.txt").write_text(text)
    fit = classifier(tmp_path)
    assert fit.classes == ("a", "b", "c")
    assert bh.confusion(fit, str(tmp_path)).glance()["measured_on"] == "training rows"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give the classes"),
        ({"label": [1, 2]}, "2 labels for 150 documents"),
        ({"label": [1] * 150}, "constant"),
        ({"label": range(150)}, "too many"),
        ({"label": "text"}, "both the text and the label"),
        ({"label": "kind", "penalty": 0}, "penalty must be"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        classifier(DATA, column="text", **options)
