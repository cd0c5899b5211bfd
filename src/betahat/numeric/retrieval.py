"""How good ranked lists are, for search and for recommenders.

`gains` has a row for each list and a column for each rank, with 0 where the item is irrelevant or
the list has ended. `ideal` has the same for the best possible lists.
"""

from typing import Literal, TypeAlias

import numpy as np

from betahat.core.arrays import Floats, Ints

Discount: TypeAlias = Literal["log2", "original"]
DISCOUNTS = ("log2", "original")


def dcg(gains: Floats, discount: Discount) -> Floats:
    """Gains divided by log2(rank + 1), or originally by log2(rank) from the second rank on."""
    ranks = np.arange(1, gains.shape[-1] + 1)
    return np.asarray(gains @ (1 / np.log2(ranks + 1 if discount == "log2" else ranks.clip(2))))


def ideal_gains(lists: Ints, gains: Floats, count: int, k: int) -> Floats:
    """The best `k` of the gains that belong to each of `count` lists."""
    order = np.lexsort((-gains, lists))
    lists, gains = lists[order], gains[order]
    ranks = np.arange(lists.size) - lists.searchsorted(lists)
    ideal, top = np.zeros((count, min(k, int(ranks.max(initial=0)) + 1))), ranks < k
    ideal[lists[top], ranks[top]] = gains[top]
    return ideal


def gains_at(ranked: Ints, lists: Ints, items: Ints, gains: Floats) -> Floats:
    """The gain of each ranked item, from judgments of (list, item). An item of -1 is none."""
    width = int(max(ranked.max(initial=0), items.max(initial=0))) + 2
    keys = lists.astype(np.int64) * width + items
    order = np.argsort(keys)
    wanted = np.arange(len(ranked))[:, None] * width + ranked
    at = order[np.minimum(keys.searchsorted(wanted, sorter=order), keys.size - 1)]
    return np.where((keys[at] == wanted) & (ranked >= 0), gains[at], 0.0)


def measures(
    ranked: Ints, lists: Ints, items: Ints, gains: Floats, k: int, discount: Discount
) -> dict[str, Floats]:
    """Each list's figures, as trec_eval defines them. Every list must have a gain above 0.

    Average precision and the reciprocal rank use the whole list, and the others its first `k`.
    """
    found = gains_at(ranked, lists, items, gains)
    relevant = np.bincount(lists[gains > 0], minlength=len(ranked))
    hits, ranks = found > 0, np.arange(1, ranked.shape[1] + 1)
    own = dcg(found[:, :k], discount)
    best = dcg(ideal_gains(lists, gains, len(ranked), k), discount)
    return {
        "precision": hits[:, :k].sum(axis=1) / k,
        "recall": hits[:, :k].sum(axis=1) / relevant,
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / relevant,
        "mrr": (hits / ranks).max(axis=1, initial=0),
        "dcg": own,
        "ideal_dcg": best,
        "ndcg": own / best,
    }
