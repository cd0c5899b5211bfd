"""Recommenders, for the contract suite. The table's groups rate its counts."""

import betahat as bh

NAMES = {"user": "g", "item": "trials"}
ITEMS = {"trials": [*range(20)], "kind": ["odd|small", "even"] * 10, "size": [*range(20)]}


def rated(**options):
    return lambda d: bh.recommender(d, **NAMES, rating="k", duplicates="mean", **options)


EXAMPLES = {
    **{f"recommender_{x}": rated(method=x) for x in ("hybrid", "item", "factors", "popular")},
    "recommender_user": rated(method="user", center="mean", time="z"),
    "recommender_content": rated(method="content", items=ITEMS),
    "recommender_implicit": lambda d: bh.recommender(d, **NAMES, factors=3),
    "recommender_quality": lambda d: rated()(d).evaluate(k=3, methods=["user"]),
}
