"""bm25s' scores, trec_eval's figures and VADER's scores. From the root of the checkout:

pip install bm25s pytrec-eval-terrier && python -m tests.reference.text
"""

import json

import bm25s
import numpy as np
import pytrec_eval
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import betahat as bh
from tests.documents.corpora import cranfield, zipf_texts
from tests.support import REFERENCE

MEASURES = {"map": "map", "precision": "P_10", "recall": "recall_10"}
MEASURES |= {"ndcg": "ndcg_cut_10", "mrr": "recip_rank"}
SENTENCES = [
    "The battery is good and the screen is beautiful.",
    "A terrible, boring film with a stupid ending.",
    "The parcel arrived on Tuesday.",
    "Friendly staff and a dirty room.",
]


def scores(documents, queries, **options):
    model = bm25s.BM25(dtype="float64", **options)
    model.index(documents, show_progress=False)
    return np.array([model.get_scores(query) for query in queries])


def on_cranfield():
    """The terms are ours, so that only the scoring and the measuring are compared."""
    documents, queries = (bh.text.tokenize(cranfield(x)["text"]) for x in ("docs", "queries"))
    found, judged = scores(documents, queries), {}
    for query, document, _, gain in cranfield("qrels").rows():
        judged.setdefault(str(query), {})[str(document)] = gain
    run = {}
    for query, own in enumerate(found, 1):
        best = np.argsort(-own.round(12), kind="stable")[: min(1000, np.count_nonzero(own))]
        run[str(query)] = {str(x + 1): -float(rank) for rank, x in enumerate(best)}
    figures = pytrec_eval.RelevanceEvaluator(judged, set(MEASURES.values())).evaluate(run)
    return {ours: [figures[x][theirs] for x in run] for ours, theirs in MEASURES.items()}


texts = [text.split() for text in zipf_texts(40, 60, 12)]
asked = [text.split() for text in zipf_texts(8, 60, 5, seed=1) if text]
vader = SentimentIntensityAnalyzer()
stored = {
    "bm25": [
        {"options": options, "scores": scores(texts, asked, **options).tolist()}
        for options in ({}, {"k1": 0.9, "b": 0.4}, {"k1": 2.0, "b": 1.0})
    ],
    "cranfield": on_cranfield(),
    "vader": {text: vader.polarity_scores(text)["compound"] for text in SENTENCES},
}
(REFERENCE / "text.json").write_text(json.dumps(stored) + "\n")
