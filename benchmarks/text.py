"""Jobs for text. `python -m benchmarks.text` shows how time and memory grow with the documents."""

import time
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.jobs import Job

CRANFIELD = Path(__file__).parents[2] / "shared" / "data" / "cranfield"


def abstracts(copies=70):
    texts = pd.read_csv(CRANFIELD / "docs.csv.gz")["text"].fillna("").tolist()
    return pd.DataFrame({"text": texts * copies})


def cranfield_queries():
    return pd.read_csv(CRANFIELD / "queries.csv")["text"].tolist()


@cache
def vocabulary(size):
    rng = np.random.default_rng(0)
    syllables = [a + b for a in "bcdfglmnñprstvz" for b in "aeiouáéó"]
    parts = rng.choice(syllables, (size, 5)).tolist()
    lengths = np.clip(np.log(np.arange(2, size + 2)) / 3 + rng.random(size) * 2, 2, 5).astype(int)
    return np.array(["".join(own[:n]) for own, n in zip(parts, lengths, strict=True)], object)


def generated(n, length=150, size=2_000_000, seed=0):
    """Accented words of Zipf's frequencies. A third of them are moved along by the text's topic."""
    rng, words, texts = np.random.default_rng(seed), vocabulary(size), []
    for i in range(n):
        ranks = (size ** rng.random(rng.integers(length // 2, 3 * length // 2 + 1))).astype(int) - 1
        ranks[::3] = (ranks[::3] + i % 10 * 37) % size
        texts.append(" ".join(words[ranks]))
    return pd.DataFrame({"text": texts, "topic": np.arange(n) % 10})


def generated_queries():
    return generated(225, 8, seed=1)["text"].tolist()


def our_vectors(language, data):
    return [bh.text.vectorize(data, column="text", language=language).matrix.shape[0]]


def our_index(language, data):
    return [len(bh.text.index(data, column="text", language=language))]


def their_vectors(data):
    from sklearn.feature_extraction.text import TfidfVectorizer

    return [TfidfVectorizer(stop_words="english").fit_transform(data["text"]).shape[0]]


def bm25s_index(language, data):
    """Its function for queries, which are stemmed as the documents are."""
    import bm25s
    import Stemmer

    options = {"stopwords": language, "stemmer": Stemmer.Stemmer(language), "show_progress": False}
    model = bm25s.BM25(backend="numba")
    model.index(bm25s.tokenize(data["text"].tolist(), **options), show_progress=False)
    return lambda queries: model.retrieve(
        bm25s.tokenize(queries, **options), k=10, n_threads=-1, show_progress=False
    )


def their_index(language, data):
    bm25s_index(language, data)
    return [len(data)]


def our_searcher(language, data):
    return bh.text.index(data, column="text", language=language).search


def searching(build, language, queries, data):
    """Only the queries are timed, from their text to their hits."""
    search, asked, times = build(language, data), queries(), []
    for _ in range(40):
        start = time.perf_counter()
        search(asked)
        times.append(time.perf_counter() - start)
    return SimpleNamespace(values=[len(asked)], seconds=min(times))


def collection_jobs(suffix, about, data, language, queries):
    vectors = {"betahat": partial(our_vectors, language), "scikit-learn": their_vectors}
    indexes = vectors | {"betahat": partial(our_index, language)}
    indexes["bm25s"] = partial(their_index, language)
    builders = {"betahat": our_searcher, "bm25s": bm25s_index}
    searches = {name: partial(searching, x, language, queries) for name, x in builders.items()}
    return {
        f"tfidf{suffix}": Job(f"TF-IDF of {about}", data, vectors, {"scikit-learn": 3}),
        f"index{suffix}": Job(
            f"an index of {about}", data, indexes, {"scikit-learn": 3, "bm25s": 3}
        ),
        f"search{suffix}": Job(f"225 queries on {about}", data, searches, {"bm25s": 1}),
    }


def our_errors(data):
    fit = bh.text.classifier(data[2_000:], label="topic", column="text", language="none")
    return [np.mean(fit.predict(data[:2_000]) != data["topic"][:2_000])]


def their_errors(data):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    terms = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    fit = make_pipeline(terms, LogisticRegression(C=10)).fit(
        data["text"][2_000:], data["topic"][2_000:]
    )
    return [1 - fit.score(data["text"][:2_000], data["topic"][:2_000])]


def our_squares(data):
    vectors = bh.text.vectorize(data, column="text", language="none", idf="smooth")
    return [bh.kmeans(vectors, 10, starts=10).glance()["within_ss"] / len(data)]


def their_squares(data):
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import TfidfVectorizer

    x = TfidfVectorizer().fit_transform(data["text"])
    return [KMeans(10, n_init=10, random_state=0).fit(x).inertia_ / len(data)]


def our_topics(method, data):
    options = {"language": "none", "iterations": 5 if method == "lda" else 200}
    return [bh.text.topics(data, column="text", method=method, **options).glance()["n"]]


def their_topics(method, data):
    from sklearn.decomposition import NMF, LatentDirichletAllocation, TruncatedSVD
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

    limits = {"min_df": 2, "max_features": 20_000}
    terms = (
        CountVectorizer(**limits)
        if method == "lda"
        else TfidfVectorizer(sublinear_tf=True, **limits)
    )
    model = {
        "lda": LatentDirichletAllocation(10, max_iter=5, n_jobs=-1, random_state=0),
        "nmf": NMF(10, random_state=0),
        "lsa": TruncatedSVD(10, algorithm="arpack"),
    }[method]
    return [len(model.fit_transform(terms.fit_transform(data["text"])))]


JOBS = {
    **collection_jobs("", "98k abstracts", abstracts, "english", cranfield_queries),
    **collection_jobs(
        "-words", "100k generated texts", partial(generated, 100_000), "spanish", generated_queries
    ),
    "tfidf-small": Job(
        "TF-IDF of 100 abstracts",
        lambda: abstracts(1).head(100),
        {"betahat": partial(our_vectors, None), "scikit-learn": their_vectors},
    ),
    "text-classifier": Job(
        "a classifier of 30k short texts, in 10 classes",
        partial(generated, 32_000, 20, 50_000),
        {"betahat": our_errors, "scikit-learn": their_errors},
        tolerance=0.005,
        lower_is_better=True,
    ),
    "text-kmeans": Job(
        "TF-IDF and k-means of 50k texts",
        partial(generated, 50_000, 80, 50_000),
        {"betahat": our_squares, "scikit-learn": their_squares},
        lower_is_better=True,
    ),
    **{
        f"topics-{method}": Job(
            f"10 topics of {n:,} texts by {method}",
            partial(generated, n, 80, 50_000),
            {"betahat": partial(our_topics, method), "scikit-learn": partial(their_topics, method)},
            {"scikit-learn": 1 / 1.1},
        )
        for method, n in (("lda", 10_000), ("nmf", 50_000), ("lsa", 50_000))
    },
}

if __name__ == "__main__":
    from benchmarks.__main__ import added_memory

    texts = generated(1_000_000, 100)
    our_index("spanish", texts[:1_000])
    for n in 10_000, 100_000, 1_000_000:
        began = time.perf_counter()
        memory = added_memory(partial(our_index, "spanish", texts[:n]))
        print(f"{n:9,} documents {time.perf_counter() - began:7.2f} s {memory:7.0f} MB")
