import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

import betahat as bh
from betahat.recommend.splitting import split_off
from tests.recommend.tables import NAMES, dense, tastes
from tests.support import assert_close, codes

TRAIN, TEST = tastes()
FIT = bh.recommender(TRAIN, **NAMES, time="time", limits=(1, 5))


def test_the_classroom_metrics():
    truth = [10, 2, 3, 7, 8]
    for estimates, expected in ([7, 2, 3, 6, 8], [0.8, 1.4142]), ([5, 1, 2, 3, 4], [3, 3.4351]):
        assert_close(
            [bh.metrics.mae(truth, estimates), bh.metrics.rmse(truth, estimates)], expected, 2e-5
        )
    assert_close(
        [bh.metrics.ndcg(truth, discount=x) for x in ("log2", "original")], [0.915503, 0.841001]
    )
    assert bh.metrics.ndcg(truth, k=3) == pytest.approx(ndcg_score([truth], [[5, 4, 3, 2, 1]], k=3))
    assert bh.metrics.ndcg([0, 0]) == 0
    for bad in [], [1, None], "abc", [-1]:
        with pytest.raises(bh.BetahatError):
            bh.metrics.dcg(bad)


@pytest.mark.parametrize("discount", ["log2", "original"])
def test_every_figure_by_hand(discount):
    figures, lists = (
        FIT.evaluate(TEST, k=5, relevant=3.5, discount=discount).glance(),
        FIT.recommend(n=5),
    )
    has, rows, listed = ~np.isnan(dense(TRAIN)), [], set()
    for (user,), liked in TEST.filter(pl.col("rating") >= 3.5).group_by("user"):
        gains, items = dict(liked.select("item", "rating").rows()), lists.filter(user=user)["item"]
        own, listed = [gains.get(x, 0) for x in items], listed | set(items)
        dcg, ideal = (
            bh.metrics.dcg(own, discount=discount),
            bh.metrics.ideal_dcg([*gains.values()], k=5, discount=discount),
        )
        cosines = [
            np.sum(a & b) / np.sqrt(a.sum() * b.sum()) for a, b in combinations(has.T[items], 2)
        ]
        hits = np.count_nonzero(own)
        rows.append([hits / 5, hits / len(gains), dcg, ideal, dcg / ideal, 1 - np.mean(cosines)])
    names = ("precision", "recall", "dcg", "ideal_dcg", "ndcg", "diversity")
    assert_close([figures[x] for x in names], np.mean(rows, axis=0))
    assert figures["coverage"] == len(listed) / TRAIN["item"].n_unique()
    assert figures["rmse"] == pytest.approx(bh.metrics.rmse(TEST["rating"], FIT.predict(TEST)))
    assert figures["mae"] == pytest.approx(bh.metrics.mae(TEST["rating"], FIT.predict(TEST)))


def test_several_methods_beside_popularity():
    quality = FIT.evaluate(methods={"near": {"method": "user", "neighbours": 3}, "item": {}})
    assert quality.tidy()["method"].to_list() == ["hybrid", "near", "item", "popular"]
    assert "beat popularity" in str(quality)
    limits = quality.confint().filter(term="rmse")
    assert (limits["conf_low"] < limits["estimate"]).all()
    with pytest.raises(bh.BetahatError, match="Did you mean 'neighbours'"):
        FIT.evaluate(methods={"x": {"neighbors": 3}})


def test_splits():
    ratings = FIT.base.ratings
    for split in "user", "random", "time":
        kept, held = split_off(ratings, 0.25, split, 0)
        assert held.users.size == pytest.approx(0.25 * TRAIN.height, abs=10)
        assert kept.matrix.nnz + held.users.size == TRAIN.height
        assert not kept.matrix[held.users, held.items].any()
    assert kept.times.max() == np.sort(ratings.times)[kept.matrix.nnz - 1]
    kept = split_off(ratings, 0.9, "user", 0)[0]
    assert kept.user_counts.min() == 1
    assert np.abs(kept.user_counts - 0.1 * ratings.user_counts).max() < 1
    with pytest.raises(bh.BetahatError, match="needs the times"):
        bh.recommender(TRAIN, **NAMES).evaluate(split="time")


def test_nothing_is_learnt_from_the_held_out_ratings():
    noise = TRAIN.with_columns(pl.col("rating").shuffle(seed=0))
    fit = bh.recommender(noise, **NAMES, method="factors", penalty=0.1)
    assert bh.metrics.rmse(noise["rating"], fit.predict(noise)) < 0.1 * noise["rating"].std()
    assert fit.evaluate().glance()["rmse"] > noise["rating"].std()


def test_training_pairs_do_not_count():
    mixed = FIT.evaluate(pl.concat([TEST, TRAIN[:50]]))
    assert (mixed.glance(), codes(mixed)) == (FIT.evaluate(TEST).glance(), ["training_rows"])
    with pytest.raises(bh.BetahatError, match="every one of these pairs"):
        FIT.evaluate(TRAIN)
    assert "nothing_relevant" in codes(none := FIT.evaluate(TEST, relevant=9))
    assert none.plot().axes
    assert "cold_start" in codes(
        FIT.evaluate({"user": [1, "new"], "item": ["new", 4], "rating": [5, 5]})
    )


def test_commands(command):
    TRAIN.write_csv("train.csv")
    TEST.write_csv("test.csv")
    assert (
        command(
            "recommender train.csv --user user --item item --rating rating --limits 1 5 --save r.bh"
        )[0]
        == 0
    )

    def tidy(line):
        return json.loads(command(f"{line} --json")[1])["tidy"]

    assert [x["item"] for x in tidy("recommend r.bh 7 -n 3")] == FIT.recommend(7, 3)[
        "item"
    ].to_list()
    assert len(tidy("recommend r.bh -n 1")) == TRAIN["user"].n_unique()
    assert tidy("recommend r.bh nobody")[0]["fallback"] == "unknown user"
    assert tidy("recommend r.bh --ratings 4=5 9=1.5")[0]["reason"]
    assert tidy("similar r.bh 4")[0]["item"] == FIT.similar(4)["item"][0]
    assert tidy("explain r.bh 7 4")[0]["contribution"]
    assert_close([x["estimate"] for x in tidy("predict r.bh test.csv")], FIT.predict(TEST))
    assert [x["method"] for x in tidy("evaluate r.bh test.csv --methods user,item")] == [
        *("hybrid", "user", "item", "popular")
    ]


def test_a_test_table_follows_the_rule_for_repeats():
    stale = TEST.with_columns(rating=1.0, time=-1.0)
    assert FIT.evaluate(pl.concat([TEST, stale])).tidy().equals(FIT.evaluate(TEST).tidy())
    summed = bh.recommender(TRAIN, **NAMES, duplicates="sum", method="item")
    halves = pl.concat([TEST.with_columns(pl.col("rating") / 2)] * 2)
    assert summed.evaluate(halves).tidy().equals(summed.evaluate(TEST).tidy())


def test_a_doubtful_test_has_a_finding():
    assert not {"beyond_scale", "few_users"} & set(codes(FIT.evaluate(TEST)))
    assert "beyond_scale" in codes(FIT.evaluate(TEST.with_columns(pl.col("rating") * 20)))
    few = FIT.evaluate(TEST.filter(pl.col("user") < 6), k=30)
    assert "few_users" in codes(few)
    assert few.confint().filter(term="recall")["conf_high"].max() <= 1
