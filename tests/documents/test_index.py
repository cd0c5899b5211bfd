import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array

import betahat as bh
from betahat.documents.ranker import Ranker
from tests.documents.corpora import NOTES, PLAIN, cranfield, zipf_texts
from tests.support import assert_close, assert_columns, codes, reference

index, STORED = bh.text.index, reference("text")


def all_scores(found, queries):
    hits, scores = found.search(queries, len(found)), np.zeros((len(queries), len(found)))
    scores[hits["query"].to_numpy() - 1, hits["document"].to_numpy() - 1] = hits["score"]
    return scores


def test_the_classroom_cosines():
    for options in {}, {"language": "spanish"}:
        hits = index(NOTES, scoring="tfidf", **options).search("Artritis mano izquierda")
        assert hits["document"].to_list() == [2, 5, 1, 3, 4]
        assert_close(hits["score"], [1, 0.4807099, *[0.0324949] * 3], 2e-6)


@pytest.mark.parametrize("scoring", ["bm25", "tfidf"])
def test_no_match_gives_no_hits_and_a_common_word_scores(scoring):
    found = index(["red car", "red bus", "old van", "new cab"], scoring=scoring, language="en")
    for query in "zebra", "", "the", []:
        assert found.search(query, explain=True).height == 0
    assert (found.search("red")["score"] > 0).to_list() == [True, True]


@pytest.mark.parametrize("case", STORED["bm25"], ids=lambda case: str(case["options"]))
def test_scores_are_those_of_bm25s(case):
    found = index(zipf_texts(40, 60, 12), **PLAIN, **case["options"])
    queries = [text for text in zipf_texts(8, 60, 5, seed=1) if text]
    assert_close(all_scores(found, queries), case["scores"], 1e-6)


def test_cranfield_is_measured_as_by_trec_eval():
    found = index(cranfield("docs"), column="text", id="doc_id")
    quality = found.evaluate(cranfield("queries"), cranfield("qrels"))
    assert (found.glance()["n"], found.glance()["n_empty"]) == (1400, 2)
    assert_columns(quality.by_query(), STORED["cranfield"], 1e-9)
    assert quality.glance()["map"] >= 0.30


@pytest.mark.parametrize(("n", "k", "skew"), [(9_000, 5, 1), (9_000, 300, 12), (70, 70, 4)])
def test_the_ranker_finds_exactly_the_best(n, k, skew):
    rng = np.random.default_rng(n + k)
    x = (
        np.hstack([random_array((n, 20), density=d, rng=rng).toarray() for d in (0.3, 0.01)])
        ** skew
    )
    x[rng.integers(n, size=n // 3)] = x[rng.integers(n, size=n // 3)]
    queries = random_array((50, 40), density=0.1, rng=rng, format="csr") ** skew
    best, scores = Ranker.of(type(queries)(x)).best(queries, k)
    exact = queries.toarray() @ x.T
    assert_close(scores, -np.sort(-exact)[:, :k], 1e-12)
    assert_close(np.where(best < 0, 0, np.take_along_axis(exact, best, 1)), scores, 1e-12)
    tied = (np.diff(scores) == 0) & (scores[:, 1:] > 0)
    assert tied.any()
    assert (np.diff(best)[tied] > 0).all()


@pytest.mark.parametrize("options", [{}, {"scoring": "tfidf", "tf": "log"}, {"ngrams": (2, 2)}])
def test_adding_equals_rebuilding(options, tmp_path):
    texts, queries = zipf_texts(90, 200, 15), zipf_texts(10, 200, 15, seed=0)
    first = index(texts[:30], **PLAIN, **options)
    first.save(tmp_path / "first.bh")
    added = bh.load(tmp_path / "first.bh").add(texts[30:89]).add(texts[89])
    whole = index(texts, **PLAIN, **options)
    assert len(first) == 30
    assert_close(all_scores(added, queries), all_scores(whole, queries), 1e-13)
    assert (str(added), added.to_json()) == (str(whole), whole.to_json())


def test_ids_explanations_and_similar_documents():
    found = index(pd.DataFrame({"score": [*"abcde"], "nota": NOTES}), id="score")
    hits = found.search({"q": "manos izquierdas"}, 2, explain=True)
    assert list(hits) == ["query", "score", ".score", "rank", "terms", "excerpt"]
    assert hits.iloc[0].tolist()[:2] + hits.iloc[0].tolist()[4:] == [
        "q",
        "b",
        "manos, izquierdas",
        NOTES[1],
    ]
    assert found.explain("manos izquierdas", "b")["score"].sum() == pytest.approx(hits[".score"][0])
    assert found.similar("b", 1).iloc[0].tolist() == ["e", pytest.approx(0.4807099), 1]
    with pytest.raises(bh.BetahatError, match="There is no id 'z'"):
        found.similar("z")
    with pytest.raises(bh.BetahatError, match="already has a document with 'a'"):
        found.add({"score": ["a"], "nota": ["otra"]})


def test_judgments_in_any_form():
    found, queries = index(["a a", "a b", "c"], **PLAIN), {"x": "a", "y": "zebra", "z": "c"}
    table = {"query": ["x", "x", "x", "y"], "document": ["1", "2", "9", "3"], "gain": [0, 2, 1, 1]}
    for judgments in table, {"x": {2: 2, 9: 1}, "y": [3]}:
        quality = found.evaluate(queries, judgments, k=2)
        ndcg = (2 / np.log2(3)) / (2 + 1 / np.log2(3))
        expected = {"map": [0.25, 0], "precision": [0.5, 0], "ndcg": [ndcg, 0], "mrr": [0.5, 0]}
        assert_columns(quality.by_query(), expected)
        assert codes(quality) == ["queries_unjudged", "documents_missing"]
    with pytest.raises(bh.BetahatError, match="unclear whether one of 'code'"):
        found.evaluate(queries, {"query": ["x"], "document": [1], "code": [-1]})
    with pytest.raises(bh.BetahatError, match="No judgment is of a relevant document"):
        found.evaluate(queries, {"w": [1]})


def test_stems_are_shown_as_words():
    found = index(["the movies", "some movies", "a bus"]).add(["batteries", "the batteries"])
    assert "movies" in str(found)
    assert found.similar(4, explain=True)["terms"].to_list() == ["batteries"]


def test_queries_as_short_as_their_ids():
    found = index(NOTES)
    assert found.search({"id": ["q1"], "text": ["codo"]}).row(0)[:2] == ("q1", 1)
    with pytest.raises(bh.BetahatError, match=r"holds the queries\. Call it 'text'"):
        found.search({"id": ["q1"], "consulta": ["codo"]})
