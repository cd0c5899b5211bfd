"""Ratings for the tests and for the references."""

from functools import cache

import numpy as np
import polars as pl

NAMES = {"user": "user", "item": "item", "rating": "rating"}
CLASSROOM = {
    "name": ["Alice", "Bob", "Chris", "Donna", "Evi"],
    **{"A": [5, 3, 4, 3, 1], "B": [3, 1, 3, 3, 5], "C": [4, 2, 4, 1, 5], "D": [4, 3, 3, 5, 2]},
    "E": [None, 3, 5, 4, 1],
}


@cache
def tastes(users=60, items=40, share=0.4, noise=0.3, seed=0):
    """Training and test ratings from three factors. People tend to rate what they like."""
    rng = np.random.default_rng(seed)
    liking = rng.normal(size=(users, 3)) @ rng.normal(size=(3, items)) / np.sqrt(3)
    picks = liking + rng.normal(size=items) + rng.gumbel(size=liking.shape)
    user, item = np.nonzero(picks > np.quantile(picks, 1 - share))
    rating = (3 + 0.7 * liking[user, item] + noise * rng.normal(size=user.size)).clip(1, 5)
    table = pl.DataFrame(
        {"user": user, "item": item, "rating": rating, "time": rng.random(user.size)}
    )
    held = rng.random(user.size) < 0.2
    return table.filter(~held), table.filter(held)


def dense(table):
    matrix = np.full((table["user"].max() + 1, table["item"].max() + 1), np.nan)
    matrix[table["user"], table["item"]] = table["rating"]
    return matrix
