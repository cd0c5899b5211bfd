import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from tests.recommend.tables import CLASSROOM, NAMES, tastes
from tests.support import assert_close, codes

TRAIN, TEST = tastes()
FIT = bh.recommender(TRAIN, **NAMES)


def test_ids_match_by_their_text():
    as_text = TEST.cast({"user": pl.String, "item": pl.Float64})
    assert_close(FIT.predict(as_text), FIT.predict(TEST))
    assert_close(FIT.predict([("1", "4"), (1, 4.0)]), [FIT.predict((1, 4))[0]] * 2)
    assert FIT.similar("4").equals(FIT.similar(4))
    named = bh.recommender(TRAIN.cast({"user": pl.String}).to_pandas(), **NAMES, method="baseline")
    assert named.recommend([1, 2], 1)["user"].tolist() == ["1", "2"]


def test_every_fallback_is_flagged():
    pairs = {"user": [1, 999, 1, 999, None], "item": [4, 4, 999, 999, 4]}
    with pytest.warns(bh.BetahatWarning, match="2 have an unknown user and 2 an unknown item"):
        values = FIT.predict(pairs)
    assert_close(values[3:], [TRAIN["rating"].mean(), np.nan])
    assert FIT.predict(pairs, details=True)["fallback"].to_list() == [
        *(None, "unknown user", "unknown item", "unknown user and item", None)
    ]
    with pytest.warns(bh.BetahatWarning, match="taste of 'nobody'"):
        lists = FIT.recommend("nobody", 3, explain=True)
    assert lists["fallback"].to_list() == ["unknown user"] * 3
    assert lists["item"].to_list() == FIT.tidy()["item"][:3].to_list()
    with pytest.warns(bh.BetahatWarning, match="ignores them: '999'"):
        FIT.recommend(ratings={4: 5, 999: 1})
    with pytest.raises(bh.BetahatError, match="There is no id 999 in 'item'"):
        FIT.similar(999)
    assert FIT.predict([]).size == FIT.recommend([]).height == 0


@pytest.mark.parametrize(
    ("options", "rating"),
    [({}, 2), ({"time": "day"}, 5), ({"repeats": "mean"}, 8 / 3), ({"repeats": "sum"}, 8)],
)
def test_repeated_ratings(options, rating):
    days = [datetime.date(2025, 1, day) for day in (1, 9, 3, 1, 1)]
    data = {"user": [*"aaab", None], "item": [*"xxxyy"], "rating": [1, 5, 2, 0, 3], "day": days}
    fit = bh.recommender(data, **NAMES, **options)
    assert_close(fit.tidy()["mean"], [rating, 0])
    assert codes(fit)[:2] == ["rows_dropped", "repeated_ratings"]
    assert fit.recommend("b")["item"].to_list() == ["x"]


def test_a_wide_table_is_the_long_one(tmp_path):
    long = pl.DataFrame(CLASSROOM).unpivot(index="name", variable_name="item", value_name="rating")
    options = {"method": "user", "shrinkage": 0}
    expected = bh.recommender(long, user="name", item="item", rating="rating", **options).predict(
        ("Alice", "E")
    )
    pl.DataFrame(CLASSROOM).write_csv(tmp_path / "wide.csv", separator=";")
    pivot = long.to_pandas().pivot(index="name", columns="item", values="rating")
    for data in CLASSROOM, tmp_path / "wide.csv", pivot, pd.DataFrame(CLASSROOM):
        assert_close(bh.recommender(data, **options).predict(("Alice", "E")), expected)
    assert_close(
        bh.recommender(pl.DataFrame(CLASSROOM).drop("name"), **options).predict((1, "E")), expected
    )
    ticks = bh.recommender({"user": [7, 8, 9], "x": [1, 1, 0], "y": [0, 1, 1]})
    assert (ticks.glance()["method"], ticks.recommend(7)["item"].to_list()) == ("implicit", ["y"])


@pytest.mark.parametrize("method", ["hybrid", "item", "user", "factors", "implicit", "popular"])
@pytest.mark.parametrize("size", [1, 400])
def test_one_rating_or_equal_ratings(method, size):
    fit = bh.recommender(TRAIN[:size].with_columns(rating=3), **NAMES, method=method)
    assert fit.predict(TRAIN[:1]).tolist() == [3]
    assert np.isfinite(fit.recommend(explain=True)["score"].to_numpy()).all()
    assert fit.similar(TRAIN["item"][0])["score"].is_finite().all()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TRAIN[:0], NAMES, "no rows"),
        (TRAIN, {}, "If each row is one rating"),
        (TRAIN, {"item": "item"}, "options user and item"),
        (TRAIN, {"user": "item", "item": "item"}, "different columns"),
        (TRAIN.with_columns(rating=None), NAMES, "No row has all"),
        (TRAIN.with_columns(rating=pl.lit("good")), NAMES, "rating"),
        (TRAIN.with_columns(rating=np.inf), NAMES, "inf|Inf"),
        (TRAIN, NAMES | {"limits": (2, 5)}, "beyond the limits"),
        (TRAIN, NAMES | {"limits": 5}, "limits must be"),
        (TRAIN, NAMES | {"method": "svd"}, "method must be one of"),
        (
            TRAIN,
            NAMES | {"method": "factors", "neighbours": 5},
            "is for the methods hybrid, item, user",
        ),
        (TRAIN, NAMES | {"factors": 10**6}, "at most 512"),
        (TRAIN, NAMES | {"method": "content"}, "needs a table of the items"),
        (TRAIN, {"user": "user", "item": "item", "method": "item"}, "needs ratings"),
        ({"user": [*"abc"], "x": [0, 5, 0], "y": [3, 0, 0]}, {}, "0 may mean no rating"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.recommender(data, **options)
