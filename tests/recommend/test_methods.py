import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.recommend import neighbours
from tests.recommend.tables import CLASSROOM, NAMES, dense, tastes
from tests.support import assert_close, floats, reference, table

TRAIN, TEST = tastes()
SURPRISE = reference("recommenders")
METHODS = ["hybrid", "item", "user", "factors", "implicit", "baseline", "popular"]


def fitted(data=TRAIN, **options):
    return bh.recommender(data, **NAMES, limits=(1, 5), **options)


def estimates(fit, pairs=TEST):
    return fit.predict(pairs, details=True)["estimate"].to_numpy()


def test_the_classroom_example():
    fit = bh.recommender(CLASSROOM, method="user", neighbours=2, center="mean", shrinkage=0)
    assert_close(fit.similar(user="Alice")["score"], [0.852803, 0.707107, 0, -0.792118])
    assert_close(fit.predict(("Alice", "E")), [4.87198])
    assert fit.recommend("Alice", explain=True)["reason"][0].endswith("Chris [5]; Bob [3]")
    assert 4 + fit.explain("Alice", "E")["contribution"].sum() == pytest.approx(4.87198)
    simple = {"center": "none", "weighted": False, "shrinkage": 0}
    assert (
        bh.recommender(CLASSROOM, method="user", neighbours=2, **simple).predict(("Alice", "E"))
        == 4
    )


@pytest.mark.parametrize(
    "case", SURPRISE["neighbours"], ids=lambda case: str([*case["options"].values()])
)
def test_neighbours_are_those_of_surprise(case):
    fit, side = fitted(**case["options"]), case["options"]["method"]
    ours = dict(fit.similar(n=100, **{side: 4}).select(side, "score").rows())
    assert_close(
        [ours.get(int(x), 0) for x in case["similarities"]],
        [*case["similarities"].values()],
        atol=1e-9,
    )
    if case["estimates"]:
        found = fit.predict(TEST, details=True)
        assert_close(
            np.where(found["fallback"].is_null(), found["estimate"], np.nan), case["estimates"]
        )


def test_the_biases_are_those_of_surprise():
    known = ~np.isnan(floats(SURPRISE["baseline"]))
    assert_close(
        estimates(fitted(method="baseline"))[known], floats(SURPRISE["baseline"])[known], 1e-9
    )


def test_adjusted_cosine():
    x = dense(TRAIN)
    x = x - np.nanmean(x, axis=1, keepdims=True)
    item, score = fitted(method="item", similarity="adjusted", shrinkage=0).similar(4, 1).row(0)[:2]
    a, b = x[~np.isnan(x[:, 4] + x[:, item])][:, [4, item]].T
    assert score == pytest.approx(a @ b / np.sqrt((a @ a) * (b @ b)))


def test_neighbours_are_pruned_and_do_not_depend_on_the_blocks(monkeypatch):
    monkeypatch.setattr(neighbours, "KEPT", 5)
    whole = fitted(method="item", neighbours=3)
    assert np.diff(whole.engine.table.indptr).max() == 5
    monkeypatch.setattr(neighbours, "_WORK_A_JOB", 100)
    assert_close(estimates(fitted(method="item", neighbours=3)), estimates(whole), 0)


def test_factors_are_at_the_penalised_optimum():
    fit = fitted(method="factors", factors=3, penalty=2, iterations=300)
    engine, base = fit.engine, fit.base
    users, items = engine._tastes(base.people(np.arange(len(base.ratings.users)))), engine.vectors
    fitted_values = users[:, :1] + items[:, 0] + users[:, 1:] @ items[:, 1:].T
    own = base.ratings.matrix
    residuals = np.where(
        own.toarray(), (own.toarray() - base.mean) / base.spread - fitted_values, 0
    )
    assert_close(residuals @ items[:, 1:], 2 * users[:, 1:], atol=1e-8)
    assert_close(residuals.T @ users[:, 1:], 2 * items[:, 1:], atol=1e-3)
    assert_close(residuals.sum(axis=0), 5 * items[:, 0], atol=1e-3)


def test_implicit_factors_are_at_the_optimum_of_hu_koren_and_volinsky():
    plays = pl.concat([TRAIN, TRAIN[::3], TRAIN[::3]])
    fit = bh.recommender(plays, user="user", item="item", factors=4, penalty=3, iterations=300)
    counts, items = fit.base.ratings.matrix.toarray(), fit.engine.vectors
    users = fit.engine._tastes(fit.base.people(np.arange(len(counts))))
    residuals = (1 + 2 * np.log2(1 + counts)) * ((counts > 0) - users @ items.T)
    assert_close(residuals @ items, 3 * users, atol=1e-8)
    assert_close(residuals.T @ users, 3 * items, atol=1e-3)
    item, score = fit.recommend(0, 1).row(0)[:2]
    assert fit.explain(0, item, 100)["contribution"].sum() == pytest.approx(score)


@pytest.mark.parametrize("noise", [0.1, 0.6])
def test_the_chosen_penalty_is_as_good_as_the_best_in_hindsight(noise):
    train, test = tastes(300, 200, 0.3, noise)

    def error(**options):
        return bh.metrics.rmse(test["rating"], estimates(fitted(train, **options), test))

    best = min(error(method="factors", penalty=x) for x in (0.5, 1, 2, 4, 6, 9, 13, 20))
    assert max(error(method="factors"), error()) < 1.01 * best


def test_a_default_that_ranks_by_picks_explains_and_saves(tmp_path):
    fit = fitted(tastes(300, 200, 0.3)[0])
    lists = fit.recommend([1, 2], explain=True)
    assert lists["score"].is_between(0, 2).all()
    assert lists["reason"].str.starts_with("Because of").all()
    fit.save(tmp_path / "fit.bh")
    assert bh.load(tmp_path / "fit.bh").recommend([1, 2], explain=True).equals(lists)


@pytest.mark.parametrize("method", METHODS)
def test_what_every_method_promises(method, tmp_path, monkeypatch):
    fit = fitted(method=method)
    lists = fit.recommend(n=5)
    assert lists.join(TRAIN, on=["user", "item"]).height == 0
    assert lists.group_by("user").agg(pl.col("score").is_sorted(descending=True))["score"].all()
    assert_close(lists["estimate"], estimates(fit, lists.select("user", "item")))
    assert lists["estimate"].is_between(1, 5).all()
    one = fit.recommend("7", 5, explain=True)
    assert one.drop("reason").equals(lists.filter(user=7).drop("user"))
    assert one["reason"].str.len_chars().min() > 10
    assert 4 not in fit.similar(4)["item"].to_list()
    if method != "user":
        own = dict(TRAIN.filter(user=7).select("item", "rating").rows())
        assert_close(fit.recommend(ratings=own, n=5)["score"], one["score"])
    fit.save(tmp_path / "fit.bh")
    monkeypatch.setenv("BETAHAT_THREADS", "1")
    assert bh.load(tmp_path / "fit.bh").recommend(n=5).equals(lists)
    assert_close(estimates(fitted(TRAIN.reverse(), method=method)), estimates(fit))
    tenfold = bh.recommender(
        TRAIN.with_columns(pl.col("rating") * 10), **NAMES, limits=(10, 50), method=method
    )
    assert_close(estimates(tenfold), 10 * estimates(fit))


@pytest.mark.parametrize("method", ["item", "user", "factors", "baseline"])
def test_ranks_are_estimates_less_a_standard_error(method):
    fit = fitted(method=method, **{"neighbours": 3} if method in ("item", "user") else {})
    lists = fit.recommend(n=100).join(TRAIN.group_by("item").len(), on="item")
    assert_close(
        lists["score"], lists["estimate"] - TRAIN["rating"].std(ddof=0) / lists["len"].sqrt()
    )


@pytest.mark.parametrize("method", METHODS)
def test_items_with_one_perfect_rating_do_not_take_over(method):
    lone = pl.DataFrame({"user": range(40), "item": range(100, 140), "rating": 5.0, "time": 0.0})
    lists = fitted(pl.concat([TRAIN, lone]), method=method).recommend(n=3)
    assert (lists["item"] >= 100).mean() < 0.1


def test_movielens():
    data = table("movielens/ratings.csv.gz")
    held = np.arange(data.height) % 5 == 4
    fit = bh.recommender(data.filter(~held), user="userId", item="movieId", rating="rating")
    found = fit.evaluate(data.filter(held), methods=["item", "factors"]).tidy()
    assert (found["rmse"][:3].to_numpy() <= [0.845, 0.845, 0.870]).all()
    assert found["ndcg"][0] > 1.5 * found["ndcg"][-1]


@pytest.mark.parametrize("shape", [(15, 12, 0.7), (300, 200, 0.1)])
def test_the_default_ranks_by_taste_alone_where_ratings_are_missing_at_random(shape):
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random(shape[:2]) < shape[2])
    data = {"user": user, "item": item, "rating": np.where((user + item) % 2, 1, 5)}
    fit, factors = fitted(data), fitted(data, method="factors")
    assert (
        fit.recommend(explain=True)
        .drop("estimate")
        .equals(factors.recommend(explain=True).drop("estimate"))
    )
    assert "says little" in " ".join(str(fit).split())
    assert "likely a user is to pick" in str(fitted(tastes(300, 200, 0.3)[0]))
