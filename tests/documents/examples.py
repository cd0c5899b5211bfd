"""Results about text, for the contract suite. Each short code in the table is a document."""

import betahat as bh

EXAMPLES = {
    "text_vectors": lambda d: bh.text.vectorize(d, column="g", by="a", tf="log", idf="smooth"),
    "text_index": lambda d: bh.text.index(d, column="h", language="en"),
    "text_classifier": lambda d: bh.text.classifier(d, column="g", label="b"),
    "text_bayes": lambda d: bh.text.classifier(d, column="h", label="a", method="naive_bayes"),
    "text_sentiment": lambda d: bh.text.sentiment(
        d, column="h", language="en", lexicon={"west": 1, "south": -2}
    ),
    "text_topics_lda": lambda d: bh.text.topics(d, 2, column="h", iterations=3),
    "text_topics_lsa": lambda d: bh.text.topics(d, 2, column="g", method="lsa"),
    "text_kmeans": lambda d: bh.kmeans(bh.text.vectorize(d, column="h"), 2),
    "text_pca": lambda d: bh.pca(bh.text.vectorize(d, column="h"), components=2),
    "search_quality": lambda d: bh.text.index(d, column="h").evaluate(
        ["west", "south"], {1: [1, 2], 2: {2: 3, 5: 1}}
    ),
}
