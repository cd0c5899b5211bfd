from concurrent.futures import CancelledError
from operator import add

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, issparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

import betahat as bh
from betahat.cluster.sparse_search import _seeds
from betahat.documents.vocabulary import text_order
from tests.documents.corpora import NOTES, PLAIN, zipf_texts
from tests.support import assert_close, codes, reference

vectorize, TM = bh.text.vectorize, reference("terms")
TEXTS = zipf_texts(120, 300, 20, topics=3)


@pytest.mark.parametrize("case", TM["cases"], ids=lambda case: str(case["options"]))
def test_weights_are_those_of_tm(case):
    vectors = vectorize(TM["texts"], **PLAIN, **case["options"])
    assert list(vectors.terms) == TM["terms"]
    assert_close(vectors.matrix.toarray(), case["matrix"], 1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"idf": "smooth"}, {}),
        ({"idf": "plus_one", "tf": "log"}, {"smooth_idf": False, "sublinear_tf": True}),
        ({"idf": "smooth", "ngrams": (2, 3)}, {"ngram_range": (2, 3)}),
        ({"idf": "smooth", "min_documents": 3, "max_share": 0.2}, {"min_df": 3, "max_df": 0.2}),
    ],
)
def test_weights_are_those_of_scikit_learn(ours, theirs):
    vectors, model = vectorize(TEXTS, normalize=True, **PLAIN, **ours), TfidfVectorizer(**theirs)
    assert_close(vectors.matrix.toarray(), model.fit_transform(TEXTS).toarray(), 1e-12)
    new = zipf_texts(20, 400, 20, seed=5)
    assert_close(vectors.transform(new).toarray(), model.transform(new).toarray(), 1e-12)


def test_textbook_weights_and_their_variants():
    texts = ["a a a b", "b c", ""]
    rare, common = np.log(3), np.log(1.5)
    for tf, (a, b) in {"raw": (3, 1), "length": (0.75, 0.25), "max": (1, 1 / 3)}.items():
        assert_close(
            vectorize(texts, tf=tf, **PLAIN).matrix.toarray()[0], [a * rare, b * common, 0]
        )
    assert_close(
        vectorize(texts, idf="probabilistic", **PLAIN).tidy()["idf"], [np.log(2), 0, np.log(2)]
    )
    limited = vectorize(texts, max_terms=1, tf="length", **PLAIN)
    assert limited.terms == ("a",)
    assert_close(limited.transform("a unseen").toarray()[0], [rare / 2])
    assert "empty_documents" in codes(limited)


def test_similarity():
    vectors = vectorize(NOTES)
    cosines = [0.0324949, 1, 0.0324949, 0.0324949, 0.4807099]
    assert_close(vectors.similarity("Artritis mano izquierda")[0], cosines, 2e-6)
    assert_close(vectors.similarity()[1], cosines, 2e-6)
    assert vectors.similar("2", 2)["document"].to_list()[0] == 5
    counts = vectorize(TM["texts"], weighting="counts", **PLAIN)
    assert_close(counts.distances(distance="euclidean"), TM["distances"], 1e-12)
    assert_close(
        counts.similarity(distance="euclidean"), 1 / (1 + np.array(TM["distances"])), 1e-12
    )
    assert bh.hclust(vectors.distances(), distance="precomputed").heights.size == 4


def test_top_terms():
    table = {"text": ["cats cats purr", "a cat and dogs", "dogs bark"], "kind": ["x", "x", "y"]}
    vectors = vectorize(table, column="text", by="kind", weighting="counts", language="en")
    assert vectors.top_terms(1).rows()[0] == (1, 1, "cat", "cats", 2.0)
    assert vectors.top_terms(1, by="kind").rows() == [
        ("x", 1, "cat", "cats", 1.5),
        ("y", 1, "bark", "bark", 1.0),
    ]
    for kind in "terms", "groups", "documents", "similarity":
        assert vectors.plot(kind).axes


def test_a_saved_vocabulary_has_no_word_that_was_dropped():
    vectors = vectorize(["secrets running", "running"], min_documents=2, language="en")
    assert vectors.vocabulary.spellings.words == ("running",)


def test_kmeans_finds_the_topics_and_places_new_documents():
    fit = bh.kmeans(vectors := vectorize(TEXTS, **PLAIN), 3)
    used = ~np.isnan(fit.labels)
    assert used.tolist() == [bool(text) for text in TEXTS]
    assert adjusted_rand_score(np.arange(120)[used] % 3, fit.labels[used]) > 0.85
    x = normalize(vectors.matrix[used].toarray())
    centres = np.array([x[fit.labels[used] == i].mean(axis=0) for i in (1, 2, 3)])
    within = np.square(x - centres[fit.labels[used].astype(int) - 1]).sum()
    assert fit.glance()["within_ss"] == pytest.approx(within)
    assert within <= KMeans(3, n_init=20, random_state=0).fit(x).inertia_ + 1e-9
    for new in TEXTS, vectors, vectors.matrix:
        assert_close(fit.predict(new), fit.labels)
    with pytest.raises(bh.BetahatError, match="other terms or weights"):
        fit.predict(vectorize(TEXTS[:9], **PLAIN))


def test_sparse_kmeans_is_the_dense_one(monkeypatch):
    wine = bh.datasets.wine().drop("cultivar")
    dense, x = bh.kmeans(wine, 4, scale=False), csr_array(wine.to_numpy())
    fit = bh.kmeans(x, 4, scale=False, columns=wine.columns)
    assert fit.labels.tolist() == dense.labels.tolist() == fit.predict(wine).tolist()
    assert fit.glance()["within_ss"] == pytest.approx(dense.glance()["within_ss"])
    monkeypatch.setattr("betahat.cluster.sparse_search._SAMPLE", 60)
    monkeypatch.setattr("betahat.cluster.sparse_search._SAMPLE_EACH", 1)
    assert bh.kmeans(x, 4, scale=False).glance()["explained"] > 0.9
    with pytest.raises(bh.BetahatError, match="only 2 of the rows differ"):
        bh.kmeans(csr_array(np.tile(np.eye(2), (100, 1))), 3)


def test_pca_is_that_of_the_unit_vectors():
    vectors = vectorize(pl.DataFrame({"text": TEXTS}), **PLAIN)
    fit, dense = bh.pca(vectors), bh.pca(normalize(vectors.matrix.toarray()), scale=False)
    assert issparse(vectors.matrix)
    assert_close(fit.scores[:, :3], dense.scores[:, :3], atol=1e-7)
    assert_close(fit.predict(TEXTS[:5]), fit.scores[:5], atol=1e-12)
    assert fit.augment().columns[:2] == ["text", "PC1"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "no rows"),
        (["", "the"], {"language": "en"}, "No document in 'text' has a term"),
        (["a", "b"], {"min_documents": 2, **PLAIN}, "No term is in at least 2"),
        (["a"], {"max_share": 5}, "max_share must be"),
        (["a"], {"idf": "smoth"}, "Did you mean 'smooth'"),
        (["a"], {"weighting": "counts", "tf": "log"}, "are for TF-IDF"),
        ({"text": ["x", "z"], "id": [7, 7]}, {"id": "id"}, "Rows 1 and 2 both have '7'"),
        ({"text": ["x", "z"], "id": ["a", None]}, {"id": "id"}, "missing in row 2"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        vectorize(data, **options)


def test_a_dense_table_that_is_too_large_is_refused():
    with pytest.raises(bh.BetahatError, match=r"would take 3\.2 GB"):
        vectorize(["w"] * 20_000, **PLAIN).similarity()


def test_a_cosine_that_the_idf_makes_0_is_flagged():
    pair = ["a good long film", "a good short film"]
    assert "weightless_terms" in codes(vectorize(pair))
    assert "weightless_terms" in codes(vectorize(["good film", "good food", "good"]))
    assert "weightless_terms" not in codes(vectorize(pair, idf="smooth")) + codes(vectorize(NOTES))


def test_new_documents_as_an_array():
    vectors = vectorize(NOTES)
    for fit in bh.kmeans(vectors, 2), bh.pca(vectors, components=2):
        assert_close(fit.predict(np.array(NOTES)), fit.predict(NOTES))


def test_an_empty_document_is_noted_once_by_kmeans():
    assert list(codes(bh.kmeans(vectorize([*NOTES, ""]), 2))) == ["rows_dropped"]


def test_seeding_stops_when_asked():
    with pytest.raises(CancelledError):
        _seeds(vectorize(TEXTS).matrix, 50, np.random.default_rng(0), [True])


@settings(derandomize=True, max_examples=60)
@given(
    st.lists(
        st.builds(add, st.sampled_from(["", "abcdefg", "ờb"]), st.text("abÿþñờ字 ", max_size=3))
    )
)
def test_terms_are_in_the_order_of_their_code_points(terms):
    assert [terms[i] for i in text_order(terms)] == sorted(terms)
