import numpy as np
import pytest

import betahat as bh
from betahat.cli import run
from tests.cluster.test_kmeans import WINE, frame
from tests.support import assert_close, case_name, codes, reference, table


def test_the_classroom_wines_have_three_clusters():
    figures = bh.choose_k(WINE).glance()
    assert [figures[x] for x in ("k", "elbow_k", "silhouette_k", "gap_k")] == [3] * 4
    assert figures["silhouette"] == pytest.approx(0.28402373)


@pytest.mark.parametrize("case", reference("centres_kmeans"), ids=case_name)
def test_the_gap_is_rs_within_the_noise_of_the_references(case):
    options = dict(case["call"])
    found = bh.choose_k(table(options.pop("data")), max_k=6, references=200, **options).tidy()
    errors = np.array(case["gap_std_error"])
    # Each side is a mean of 200, so their difference has a tenth of the standard error.
    assert (np.abs(found["gap"].to_numpy() - case["gap"]) < 0.4 * errors).all()
    assert_close(found["gap_std_error"], errors, 0.25)
    assert_close(found["within_ss"] + found["between_ss"], [case["total_ss"]] * 6)


@pytest.mark.parametrize("groups", [1, 2, 4, 6])
@pytest.mark.parametrize("shape", ["uniform", "normal"])
def test_it_recovers_the_number_of_groups_even_if_that_is_one(groups, shape):
    rng = np.random.default_rng(groups)
    x = getattr(rng, shape)(size=(240, 6)) + 9 * np.eye(6)[np.arange(240) % groups]
    assert bh.choose_k(frame(x), max_k=8, references=20, scale=False).k == groups


def test_an_early_stop_of_the_gap_does_not_hide_clear_clusters():
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 100, (8, 2)).repeat(30, 0) + rng.normal(size=(240, 2))
    assert bh.choose_k(frame(x)).k >= 7
    assert bh.choose_k({"x": [1.5, 5, 9.5] * 20, "y": [1, 9, 1.0] * 20}).k == 3
    assert bh.choose_k(table("house_votes"), columns=["V1", "V2", "V3"], max_k=3).method == "kmodes"


def test_categories_get_the_elbow_and_the_silhouette():
    choice = bh.choose_k(table("house_votes"), max_k=5)
    assert (choice.k, choice.tidy().columns) == (2, ["k", "cost", "saved", "silhouette"])
    mixed = bh.choose_k(table("penguins"), max_k=4, method="kprototypes").tidy()
    fit = bh.kprototypes(table("penguins"), 3)
    assert mixed["cost"][2] == fit.glance()["cost"]
    assert mixed["silhouette"][2] == pytest.approx(bh.silhouette(fit).glance()["silhouette"])


def test_few_distinct_rows_end_the_search(tmp_path):
    choice = bh.choose_k({"x": [0.5, 1.5, 9.5] * 9})
    assert (choice.tidy().height, "few_distinct_rows" in codes(choice)) == (3, True)
    assert "nan" not in str(choice)
    choice.report(tmp_path / "k.html")


def test_the_command(capsys):
    assert run(["choose-k", "example:wine", "--max-k", "4", "--columns", "Alcohol,Prolina"]) == 0
    own = bh.choose_k(table("wine"), max_k=4, columns=["Alcohol", "Prolina"])
    assert capsys.readouterr().out.strip() == str(own)
