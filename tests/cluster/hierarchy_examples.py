"""Hierarchies and silhouettes for the contract suite, and what their tests share."""

import numpy as np

import betahat as bh
from tests.support import assert_close, codes, table

NUMBERS = ["y", "x", "z", "gappy"]
EXAMPLES = {
    "hclust_tree": lambda d: bh.hclust(d, columns=NUMBERS, linkage="centroid"),
    "hclust_groups": lambda d: bh.hclust(d, k=3, columns=NUMBERS, linkage="ward"),
    "diana_tree": lambda d: bh.diana(d, columns=["y", "x"], distance="manhattan", scale=False),
    "diana_groups": lambda d: bh.diana(d, k=2, columns=["a", "gappy", "flag", "x"]),
    "silhouette_column": lambda d: bh.silhouette(d, "a", columns=NUMBERS),
    "silhouette_fit": lambda d: bh.silhouette(bh.hclust(d, k=4, columns=["a", "x", "h"])),
}


def frame(x):
    return {f"x{j}": column for j, column in enumerate(np.asarray(x).T)}


def cloud(n, p=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)) + 3 * rng.normal(size=(4, p))[rng.integers(4, size=n)]


def wine():
    """The 177 rows of the well-known worked example."""
    return table("wine").drop("cultivar").filter(np.arange(178) != 171)


def called(method, call, *arguments):
    options = {key: value for key, value in call.items() if key != "data"}
    return method(table(call["data"]), *arguments, **options)


def digits(labels):
    return "".join(str(int(x)) for x in labels if not np.isnan(x))


def name(case):
    return " ".join(str(x) for key, x in case["call"].items() if key != "columns")


def assert_like_r(tree, case, *, order=True, ties=True):
    """Without `ties`, a cut between equal heights may differ."""
    heights, places = tree.heights, np.arange(1, tree.n + 1)
    assert_close(heights[-12:], case["top"], 1e-10)
    assert_close([heights.sum(), heights @ heights, heights @ places[:-1]], case["sums"], 1e-10)
    for k, expected in case["cuts"].items():
        if ties or "cut_at_tie" not in codes(tree.groups(int(k))):
            assert digits(tree.cut(int(k))) == expected
    if order:
        assert (tree.order.argsort().argsort() + 1) @ places**2 == case["order"]
    *_, coefficient, cophenetic = tree.glance().values()
    assert_close([cophenetic], [case["cophenetic"]], 1e-9)
    if case["coefficient"] is not None:
        assert_close([coefficient], [case["coefficient"]], 1e-10)
