import numpy as np
import pytest
from scipy.special import psi
from sklearn.decomposition import NMF, LatentDirichletAllocation, TruncatedSVD
from sklearn.metrics import adjusted_rand_score

import betahat as bh
from tests.documents.corpora import PLAIN, zipf_texts
from tests.support import assert_close

TEXTS = [text for text in zipf_texts(90, 100, 30, topics=3) if text]
TFIDF = bh.text.vectorize(TEXTS, tf="log", idf="smooth", normalize=True, **PLAIN).matrix


def topics(method, texts=TEXTS, k=3):
    return bh.text.topics(texts, k, method=method, **PLAIN)


@pytest.mark.parametrize("method", ["lda", "nmf", "plsa"])
def test_it_recovers_the_topics_and_replays_them(method, tmp_path):
    texts = zipf_texts(90, 100, 30, topics=3)
    fit, used = topics(method, texts), np.array([bool(text) for text in texts])
    assert adjusted_rand_score(np.arange(90)[used] % 3, fit.labels[used]) > 0.85
    assert_close(fit.predict().sum(axis=1), np.where(used, 1, np.nan))
    assert fit.top_terms(1000)["weight"].sum() == pytest.approx(3)
    fit.save(tmp_path / "fit.bh")
    assert_close(bh.load(tmp_path / "fit.bh").predict(texts[5:9]), fit.predict()[5:9], atol=1e-9)
    assert np.isnan(fit.predict("unseen")).all()
    assert all(fit.plot(kind).axes for kind in ("terms", "shares", "documents"))


def test_the_models_are_scikit_learns():
    counts = bh.text.vectorize(TEXTS, weighting="counts", **PLAIN).matrix
    fit, model = (
        topics("lda"),
        LatentDirichletAllocation(3, max_iter=100, random_state=0).fit(counts),
    )
    theirs = model.transform(counts) @ (model.components_ / model.components_.sum(axis=1)[:, None])
    perplexity = np.exp(-(counts * np.log(theirs)).sum() / counts.sum())
    assert fit.glance()["perplexity"] == pytest.approx(perplexity, rel=1e-3)
    model.exp_dirichlet_component_ = np.exp(
        psi(fit.components) - psi(fit.components.sum(1))[:, None]
    )
    assert_close(fit.predict(), model.transform(counts), atol=1e-5)
    error = NMF(3, random_state=0).fit(TFIDF).reconstruction_err_
    assert topics("nmf").glance()["explained"] == pytest.approx(1 - error**2 / len(TEXTS))
    scores = TruncatedSVD(3, algorithm="arpack").fit_transform(TFIDF)
    assert_close(np.abs(topics("lsa").predict()), np.abs(scores), atol=1e-9)


def test_coherence_is_the_mean_npmi():
    fit = topics("nmf", ["a b", "a b", "a", "b"], 1)
    assert fit.glance()["coherence"] == pytest.approx(np.log(0.5 / 0.75**2) / -np.log(0.5))


@pytest.mark.parametrize("method", ["lda", "nmf", "plsa", "lsa"])
def test_tiny_collections(method):
    assert topics(method, ["a"], 1).labels.tolist() == [1]
    assert np.isfinite(topics(method, ["a b", "a b"], 2).predict()).all()
    with pytest.raises(bh.BetahatError, match="cannot show more than 2 topics"):
        topics(method, ["a b", "c"])
