import polars as pl
import pytest

import betahat as bh
from tests.recommend.tables import NAMES
from tests.support import assert_close, codes

FILMS = pl.DataFrame(
    [(1, 5, 1, 2, 1), (2, 4, 3, 2, 5), (3, 4, 2, 5, 1), (4, 1, 5, 2, 2), (5, 5, 3, 5, 2)],
    ["film", "action", "comedy", "drama", "music"],
    orient="row",
)
ITEMS = pl.DataFrame(
    {
        "item": [*"abcde"],
        "title": ["Dune", "Alien", "Emma", "Solaris", "Tess"],
        "genres": ["Action|Sci-Fi", "Sci-Fi|Horror", "Romance", "sci-fi", "Romance|Drama"],
        "plot": [
            *("A war on a desert planet", "The crew of a ship in space", "A young woman in love"),
            *("A ship above a strange planet", "The sad love of a poor woman"),
        ],
        "minutes": [155, 117, 124, 167, None],
    }
)
RATINGS = {"user": [1, 1, 1, 2, 2], "item": [*"abcca"], "rating": [5, 4, 1, 5, 2]}


def test_the_classroom_profile():
    cosines = [0.8254, 0.9649, 0.7163, 0.7882, 0.8272]
    profile = {"action": 5, "comedy": 4, "drama": 1, "music": 4}
    bare = bh.recommender(FILMS, item="film", method="content")
    given = bh.recommender(FILMS, item="film", profiles={"name": ["Ana"], **profile})
    for found in (
        bare.recommend(profile=[5, 4, 1, 4]),
        bare.recommend(profile=profile),
        given.recommend("Ana"),
    ):
        assert_close(found.sort("film")["score"], cosines, 0, 5e-5)
    assert given.explain("Ana", 2)["contribution"].sum() == pytest.approx(
        given.predict(("Ana", 2))[0]
    )
    with pytest.raises(bh.BetahatError, match="no profile for 'Bob'"):
        given.recommend("Bob")
    with pytest.raises(bh.BetahatError, match="Did you mean 'comedy'"):
        bare.recommend(profile={"comdy": 1})


@pytest.mark.parametrize("features", [None, "genres", "plot"])
def test_learnt_profiles_serve_items_that_nobody_has_rated(features):
    fit = bh.recommender(RATINGS, **NAMES, method="content", items=ITEMS, features=features)
    assert fit.recommend(n=1)["title"].to_list() == ["Solaris", "Tess"]
    assert fit.predict([(1, "d"), (1, "e")], details=True)["fallback"].null_count() == 2
    assert fit.recommend(ratings=["c"], n=1)["title"][0] == "Tess"


def test_tags_text_and_new_items(tmp_path):
    fit = bh.recommender(RATINGS, **NAMES, items=ITEMS, tags="genres", text="plot")
    assert "genres (5)" in str(fit)
    assert fit.recommend(1, 1, explain=True)["reason"][0].startswith("For its Sci-Fi")
    for profile in {"genres": ["Horror"]}, {"horror": 2, "drama": -1}, {"plot": "crews"}:
        assert fit.recommend(profile=profile, n=1)["item"][0] == "b"
    fit.save(tmp_path / "fit.bh")
    new = {
        "item": ["f"],
        "title": ["Arrakis"],
        "genres": ["Action|Sci-Fi|Odd"],
        "plot": ["desert war"],
    }
    larger = bh.load(tmp_path / "fit.bh").add_items(new)
    assert larger.recommend(1, 1)["title"][0] == larger.similar("a", 1)["title"][0] == "Arrakis"
    assert fit.glance()["n_items"] == 5


def test_units_do_not_matter():
    def scores(items):
        return bh.recommender(RATINGS, **NAMES, method="content", items=items).recommend()["score"]

    assert_close(scores(ITEMS.with_columns(pl.col("minutes") / 60 + 1)), scores(ITEMS))


def test_items_that_the_tables_do_not_share():
    fit = bh.recommender(RATINGS, **NAMES, method="content", items=ITEMS[1:])
    assert "items_without_features" in codes(fit)
    assert fit.predict((1, "a"), details=True)["fallback"][0] == "unknown item"
    with pytest.raises(bh.BetahatError, match="same ids in both"):
        bh.recommender(
            RATINGS, **NAMES, method="content", items=ITEMS.with_columns(item=pl.int_range(5))
        )


def test_with_no_other_ratings_a_new_persons_are_the_weights():
    fit = bh.recommender(ITEMS, method="content", features="genres")
    assert fit.recommend(ratings={"a": 5, "c": 1}, n=1)["item"][0] == "d"
    assert fit.recommend(ratings={"a": 1, "c": 5}, n=1)["item"][0] == "e"
    assert "Users" not in str(fit)
    with pytest.raises(bh.BetahatError, match="no ratings to be measured by"):
        fit.evaluate()


def test_an_added_item_with_only_new_tags_has_a_finding():
    fit = bh.recommender(ITEMS, method="content", features="genres")
    larger = fit.add_items({"item": ["f"], "genres": ["Western"]})
    assert codes(larger) == ["items_without_features"]
    assert not codes(larger.add_items({"item": ["f"], "genres": ["Drama"]}))


@pytest.mark.parametrize(
    "numbers", [{"hours": [1, 2, 3]}, {"year": [1950, 1952, 2020], "km": [900, 910, 990]}]
)
def test_numbers_that_are_not_marks_are_standardised(numbers):
    fit = bh.recommender({"item": [*"abc"]} | numbers, method="content")
    last = fit.recommend(ratings=["a"], explain=True).row(-1, named=True)
    assert (last["item"], last["reason"]) == ("c", "Nothing in the profile speaks for it")
    assert last["score"] < 0
