"""What a fitted recommender notices in its ratings and its items."""

from collections.abc import Iterator

import numpy as np

from betahat.core.numbers import percent
from betahat.core.values import Finding
from betahat.recommend.base import Base, Engine

FEATURELESS = "items_without_features"


def about_ratings(base: Base) -> Iterator[Finding]:
    ratings = base.ratings
    if not ratings.matrix.nnz:
        return
    values, counts = ratings.matrix.data, ratings.user_counts
    if ratings.rated and base.settings.method != "implicit":
        low, high = np.quantile(values[:: values.size // 100_000 + 1], [0.05, 0.95])
        least, most, middle = values.min(), values.max(), np.median(values)
        outlying = 0 < 10 * (high - low) < most - least
        if outlying or 10 * max(middle - least, 1) < most - least:
            share, low, high = (
                ("Nine in ten", low, high) if outlying else ("Half of the", least, middle)
            )
            yield Finding(
                "outlying_ratings",
                f"{share} ratings are from {low:g} to {high:g}, but they run from {least:g} to "
                f"{most:g}, so a few decide the estimates.",
                "Remove any code for a missing rating. For counts of use, take the method "
                "'implicit'.",
            )
    if (single := np.count_nonzero(counts == 1) / np.count_nonzero(counts)) > 0.5:
        yield Finding(
            "thin_histories",
            f"{percent(single)} of the users have a single item, which says little about their "
            "taste.",
            "Use evaluate to see whether the lists beat popularity.",
        )


def about_items(engine: Engine) -> Iterator[Finding]:
    known = engine.known_items
    if engine.base.settings.method == "content" and (count := np.count_nonzero(~known)):
        yield Finding(
            FEATURELESS,
            f"{count:,} of the {known.size:,} items have no features, so they are never "
            "recommended.",
            "Give them rows in the table of items. A tag or word that it lacked needs a new fit.",
            "note",
        )
