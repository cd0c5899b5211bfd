import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.results import storage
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
    with pytest.warns(bh.BetahatWarning, match="unknown in 2 of the pairs and the item in 2"):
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
    [({}, 2), ({"time": "day"}, 5), ({"duplicates": "mean"}, 8 / 3), ({"duplicates": "sum"}, 8)],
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
        (
            {"u": [1, 1, 2, 2, 3], "i": [1, 2, 1, 3, 3], "r": [5, 3, 4, 1, 3]},
            {},
            "Name the columns",
        ),
        (CLASSROOM | {"age": [19, 22, 31, 20, 22]}, {}, "'age' are far above"),
        (CLASSROOM | {"E": ["x", "3", "5", "?", "1"]}, {}, r"'x' in row 1.*leave the cell blank"),
        (TRAIN, {"user": "usr", "item": "item", "method": "content"}, "no column 'usr'"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.recommender(data, **options)


@pytest.mark.parametrize(
    ("first", "values", "items"),
    [
        ("alumno", [101, 207, 103, 150, 199], 5),
        ("aluno", [1, 2, 3, 4, 5], 5),
        ("usuário", [2, 1, 5, 4, 3], 5),
        ("Personal Shopper", [2, 1, 5, 4, 3], 6),
        ("The Client", [5, 5, 4, 4, 3], 6),
        ("Dr. No", [5, None, 4, 4, 3], 6),
        ("Unseen", [None] * 5, 6),
    ],
)
def test_whether_a_wide_table_begins_with_its_users(first, values, items):
    data = {first: values} | {name: CLASSROOM[name] for name in "ABCDE"}
    assert bh.recommender(data).glance()["n_items"] == items


def test_a_leftover_pandas_index_is_not_the_users():
    table = pd.DataFrame(CLASSROOM)
    for name, ids in ("name", table["name"]), ("user_id", [5, 4, 3, 2, 1]):
        data = pd.DataFrame({name: ids, **table[[*"ABCDE"]]}).iloc[[0, 1, 4]]
        assert bh.recommender(data).recommend()[[name, "item"]].values.tolist() == [[ids[0], "E"]]


def test_ones_among_blanks_are_interest():
    fit = bh.recommender({"user": [*"abc"], "x": [1, 1, None], "y": [None, 1, 1]})
    assert "estimate" not in fit.recommend("a").columns


@pytest.mark.parametrize(
    ("data", "options", "code"),
    [
        (CLASSROOM | {"E": [0, 3, 5, 4, 1]}, {}, "zeros_as_ratings"),
        (
            TRAIN.with_columns(rating=(1 / pl.col("time")).clip(1, 30).round()),
            NAMES,
            "outlying_ratings",
        ),
        (TRAIN.rename({"rating": "đánh giá"}), {"user": "user", "item": "item"}, "rating_unused"),
        (TRAIN, NAMES | {"items": {"item": [1], "genres": ["Drama"]}}, "items_unused"),
    ],
)
def test_doubtful_input_has_a_finding(data, options, code):
    assert code in codes(bh.recommender(data, **options))


def test_a_series_keeps_its_labels():
    expected = FIT.recommend(ratings={1: 4, 2: 2})
    assert FIT.recommend(ratings=pd.Series({1: 4, 2: 2, 3: None})).equals(expected)
    liked = pd.Series([4, 2], [7, 9], name="item")
    assert FIT.recommend(ratings=liked).equals(FIT.recommend(ratings=[4, 2]))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"user": {1: 5}}, "as the option ratings"),
        ({"user": TEST.to_pandas()}, "this is a table"),
        ({"ratings": TEST.to_pandas()}, "this is a table"),
        ({"ratings": {1: "good"}}, "that of '1' is 'good'"),
    ],
)
def test_bad_questions(asked, message):
    with pytest.raises(bh.BetahatError, match=message):
        FIT.recommend(**asked)


def test_an_array_of_no_dimensions_is_one_id():
    assert FIT.recommend(np.array(3)).equals(FIT.recommend(3))


@pytest.mark.parametrize(
    "changes",
    [
        {"engine": replace(FIT.engine, tastes=FIT.engine.tastes.astype(np.float16))},
        {"engine": replace(FIT.engine, habits=np.ones((3, 2)))},
        {"catalogue": replace(FIT.catalogue, title="title", titles=("a",) * 45)},
    ],
)
def test_a_saved_file_whose_parts_disagree_is_refused(changes, tmp_path):
    storage.write(replace(FIT, **changes), tmp_path / "fit.bh")
    with pytest.raises(bh.BetahatError, match="damaged"):
        bh.load(tmp_path / "fit.bh")


def test_a_new_person_on_the_command_line(command):
    bh.recommender(CLASSROOM).save("fit.bh")
    _, out, _ = command("recommend fit.bh --ratings A=4,5 B=1 --no-explain")
    assert out.split("\n")[0].split() == ["item", "score", "rank", "estimate"]
    assert out == command("recommend fit.bh --ratings A=4.5 B=1 --no-explain")[1]
    assert command("recommend fit.bh --ratings A") == command("recommend fit.bh --ratings A=5")
    assert "test table was given" in command("evaluate fit.bh mixed.csv --test 0.5")[2]


def test_the_command_line_names_an_item_that_it_ignores(command):
    bh.recommender(CLASSROOM).save("fit.bh")
    status, out, errors = command("recommend fit.bh --ratings A=4 Z=1")
    assert (status, out, "") == command("recommend fit.bh --ratings A=4")
    assert "ignores them: 'Z'" in errors


@pytest.mark.parametrize("mark", ["?", "-", "—"])
@pytest.mark.parametrize("text", ["A;B;C\n@;1;2,5\n4,5;@;3\n2;3;@\n", "A,B\n5,@\n@,2\n1,N/A\n"])
def test_a_textbooks_mark_is_a_blank(mark, text, tmp_path):
    (tmp_path / "marked.csv").write_text(text.replace("@", mark), "utf-8")
    (tmp_path / "blank.csv").write_text(text.replace("@", ""))
    marked, blank = (bh.recommender(tmp_path / x).recommend() for x in ("marked.csv", "blank.csv"))
    assert marked.height == 3
    assert marked.equals(blank)


def test_marks_in_frames_and_in_long_tables():
    wide = pd.DataFrame({"A": ["?", 1.125, 3], "B": [2, 4, "?"]}, index=[*"xyz"])
    assert bh.recommender(wide).tidy()["mean"].tolist() == [2.0625, 3]
    long = {"user": [1, 1, 2], "item": [1, 2, 2], "rating": ["4", "?", "2"]}
    assert bh.recommender(long, user="user", item="item", rating="rating").n_dropped == 1
    long["rating"][0] = "1,250"
    with pytest.raises(bh.BetahatError, match="'1,250' in row 1"):
        bh.recommender(long, user="user", item="item", rating="rating")
