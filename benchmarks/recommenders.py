"""Jobs for recommenders. `python -m benchmarks.recommenders` fits ten million ratings."""

import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.jobs import Job

MOVIELENS = Path(__file__).parents[2] / "shared" / "data" / "movielens" / "ratings.csv.gz"
NAMES = {"user": "user", "item": "item", "rating": "rating"}


def movielens():
    return pd.read_csv(MOVIELENS).iloc[:, :3].set_axis([*NAMES], axis=1)


def generated(users, items, each):
    """Half stars from eight factors. Some users and items have far more ratings than others."""
    rng, parts = np.random.default_rng(0), []
    tastes, traits = rng.normal(size=(users, 8)), rng.normal(size=(items, 8))
    appeal, merit = 1.5 * rng.normal(size=items), 0.4 * rng.normal(size=items)
    sizes = rng.lognormal(0, 0.8, users)
    sizes = np.minimum(np.ceil(sizes * each / sizes.mean()).astype(int), items // 2)
    for user, size in enumerate(sizes):
        if user % 500 == 0:
            chances = np.exp(appeal + traits @ tastes[user] / 4).cumsum()
        picks = pd.unique(chances.searchsorted(rng.random(2 * size) * chances[-1]))[:size]
        stars = (
            3.5 + merit[picks] + traits[picks] @ tastes[user] / 5 + rng.normal(0, 0.7, picks.size)
        )
        parts.append((np.full(picks.size, user), picks, (np.rint(2 * stars) / 2).clip(0.5, 5)))
    return pd.DataFrame(
        dict(zip(NAMES, map(np.concatenate, zip(*parts, strict=True)), strict=True))
    )


def halves(data):
    held = np.arange(len(data)) % 5 == 4
    return data[~held], data[held]


def our_error(method, data):
    train, test = halves(data)
    return [
        bh.metrics.rmse(test["rating"], bh.recommender(train, **NAMES, method=method).predict(test))
    ]


def their_error(method, data):
    import surprise

    (train, test), reader = halves(data), surprise.Reader(rating_scale=(0.5, 5))
    measure = {"name": "pearson_baseline", "user_based": method == "user"}
    model = surprise.KNNBaseline(sim_options=measure, verbose=False)
    model = surprise.SVD(random_state=0) if method == "factors" else model
    model.fit(surprise.Dataset.load_from_df(train, reader).build_full_trainset())
    return [surprise.accuracy.rmse(model.test(test.itertuples(False)), verbose=False)]


def missed(test, lists):
    """The share of the listed items that are not among the held-out ones."""
    return [1 - len(lists[["user", "item"]].merge(test)) / len(lists)]


def our_lists(data):
    train, test = halves(data)
    return missed(test, bh.recommender(train, user="user", item="item").recommend())


def their_lists(data):
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    train, test = halves(data)
    (rows, users), (columns, items) = pd.factorize(train["user"]), pd.factorize(train["item"])
    matrix = csr_matrix((np.ones(len(train), np.float32), (rows, columns)))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            32, regularization=30, alpha=3, iterations=10, random_state=0
        )
        model.fit(matrix, show_progress=False)
        best = model.recommend(np.arange(len(users)), matrix)[0]
    return missed(test, pd.DataFrame({"user": users.repeat(10), "item": items[best.ravel()]}))


def rating_job(method, about, data, target):
    contenders = {"betahat": partial(our_error, method), "Surprise": partial(their_error, method)}
    return Job(
        f"{method}, fit and predict, {about}", data, contenders, {"Surprise": target}, 0, True
    )


MILLION = partial(generated, 10_000, 3_000, 100)
LISTS = {"betahat": our_lists, "implicit": their_lists}
JOBS = {
    "recommend-item": rating_job("item", "MovieLens small", movielens, 10),
    "recommend-user": rating_job("user", "MovieLens small", movielens, 2),
    "recommend-factors": rating_job("factors", "MovieLens small", movielens, 2),
    "recommend-item-million": rating_job("item", "1M generated ratings", MILLION, 10),
    "recommend-factors-million": rating_job("factors", "1M generated ratings", MILLION, 2),
    "recommend-implicit": Job("fit and top 10, MovieLens small", movielens, LISTS, {}, 0.01, True),
    "recommend-implicit-million": Job("fit and top 10, 1M pairs", MILLION, LISTS, {}, 0.01, True),
}

if __name__ == "__main__":
    ratings = generated(100_000, 20_000, 100)
    print(f"{len(ratings):,} ratings")
    for name in sys.argv[1:] or ["hybrid"]:
        began = time.perf_counter()
        fit = bh.recommender(ratings, **NAMES, method=name)
        between = time.perf_counter()
        fit.recommend()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        lists = time.perf_counter() - between
        print(f"{name}: fit {between - began:.1f} s, all lists {lists:.1f} s, peak {peak:.2f} GB")
