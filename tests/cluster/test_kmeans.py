import json

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
from betahat.cluster import engine
from tests.support import assert_close, case_name, codes, reference, shared, table

MIXED, PENGUINS = table("mixed"), table("penguins")
WINE = table("wine").drop("cultivar").filter(pl.int_range(pl.len()) != 171)


def frame(x):
    return {f"x{j}": column for j, column in enumerate(x.T)}


def test_the_classroom_wines_under_fifty_seeds():
    fits = [bh.kmeans(WINE, 3, seed=seed) for seed in range(50)]
    assert all((fit.labels == fits[0].labels).all() for fit in fits)
    assert fits[0].tidy()["size"].to_list() == [65, 62, 50]
    assert_close(fits[0].tidy()["within_ss"], [559.44985, 385.98752, 321.93658], 1e-7)
    assert fits[0].glance()["explained"] == pytest.approx(0.44607781)


@pytest.mark.parametrize("case", reference("centres_kmeans"), ids=case_name)
def test_it_does_at_least_as_well_as_hartigan_and_wong(case):
    options = dict(case["call"])
    data = table(options.pop("data"))
    for k, theirs in enumerate(case["within_ss"], 2):
        assert bh.kmeans(data, k, **options).glance()["within_ss"] <= theirs * (1 + 1e-10)
    fit = bh.kmeans(data, 3, **options)
    assert fit.tidy()["size"].to_list() == case["sizes"]
    assert_close(fit.tidy()["within_ss"], case["own_ss"], 1e-10)
    assert_close(fit.tidy()[options["columns"]].to_numpy().ravel(), case["centres"], 1e-9)
    assert fit.glance()["total_ss"] == pytest.approx(case["total_ss"])


@pytest.mark.parametrize(("n", "p", "k"), [(300, 1, 4), (900, 2, 17), (500, 7, 9), (30_000, 3, 5)])
def test_no_single_row_can_gain_by_moving(n, p, k):
    x = np.random.default_rng(n).lognormal(size=(n, p))
    fit = bh.kmeans(frame(x), k, starts=3, scale=False)
    own, sizes = fit.labels - 1, fit.tidy()["size"].to_numpy()
    means = np.array([x[own == c].mean(axis=0) for c in range(k)])
    squares = ((x[:, None] - means) ** 2).sum(axis=2)
    here = squares[np.arange(n), own]
    joining = np.where(own[:, None] == np.arange(k), np.inf, squares * sizes / (sizes + 1))
    leaving = here * sizes[own] / np.maximum(sizes[own] - 1, 1)
    assert (leaving <= joining.min(axis=1) * (1 + 1e-9)).all()
    assert fit.glance()["within_ss"] == pytest.approx(here.sum())
    assert (fit.predict(frame(x)) == fit.labels).all()


def test_starts_on_a_sample_still_find_a_few_far_rows():
    x = np.random.default_rng(0).standard_normal((60_000, 4))
    x[::2, 0] += 6
    x[[5, 40_001, 50_000], 1] += 400
    fit = bh.kmeans(frame(x), 3, scale=False)
    assert fit.sampled
    assert np.flatnonzero(fit.labels == 3).tolist() == [5, 40_001, 50_000]
    assert "tiny_clusters" in codes(fit)


def test_a_sample_loses_nothing_where_there_are_no_groups(monkeypatch):
    data = frame(np.random.default_rng(1).random((30_000, 5)))
    sampled = bh.kmeans(data, 6, starts=10).glance()["within_ss"]
    monkeypatch.setattr(engine, "_SAMPLE", 10**6)
    assert sampled <= bh.kmeans(data, 6, starts=10).glance()["within_ss"] * 1.001


@pytest.mark.parametrize("method", [bh.kmeans, bh.kmodes, bh.kprototypes])
@pytest.mark.parametrize("copies", [3, 5_000])
def test_any_k_up_to_the_number_of_distinct_rows_works(method, copies):
    rows = np.append(np.arange(6).repeat(copies), [6, 7])
    data = {"x": rows % 4 * 1.0, "y": rows // 4 * 1.0, "a": np.array(["p", "q"])[rows // 4]}
    for k in range(1, 9):
        fit = method(data, k, starts=2)
        assert set(fit.labels) == set(range(1, k + 1))
        assert (fit.predict(data) == fit.labels).all()
    assert fit.glance()["explained"] == pytest.approx(1)
    for k in (9, 10**9):
        with pytest.raises(bh.BetahatError, match="only 8 of the rows differ"):
            method(data, k)


def test_units_and_threads_change_nothing(monkeypatch):
    x = np.random.default_rng(2).standard_normal((40_000, 3))
    monkeypatch.setenv("BETAHAT_THREADS", "1")
    one = bh.kmeans(frame(x), 4, starts=6)
    monkeypatch.setenv("BETAHAT_THREADS", "3")
    assert bh.kmeans(frame(x), 4, starts=6).to_json() == one.to_json()
    other = WINE.with_columns(pl.col("Prolina") * 1e-90, pl.col("Alcohol") + 1e9)
    assert (bh.kmeans(other, 3).labels == bh.kmeans(WINE, 3).labels).all()
    assert "one_column_dominates" in codes(bh.kmeans(WINE, 3, scale=False))


def test_labels_line_up_with_the_rows_where_some_are_dropped(tmp_path):
    fit = bh.kmeans(PENGUINS, 3)
    assert np.flatnonzero(np.isnan(fit.labels)).tolist() == [3, 271]
    assert (fit.glance()["n_dropped"], fit.augment()["cluster"].null_count()) == (2, 2)
    np.testing.assert_array_equal(fit.predict(PENGUINS.reverse()), fit.labels[::-1])
    fit.save(tmp_path / "fit.bh")
    np.testing.assert_array_equal(bh.load(tmp_path / "fit.bh").labels, fit.labels)
    assert fit.predict(PENGUINS.clear()).size == 0


def test_the_columns_left_out_are_named_with_their_reasons():
    rng = np.random.default_rng(0)
    data = {
        "CustomerID": rng.choice(10**8, 60, replace=False),
        "serial": rng.permutation(60) + 1_000,
        "store_id": rng.integers(3, size=60),
        "name": [f"n{i}" for i in range(60)],
        "sex": rng.choice(["f", "m"], 60),
        "joined": np.datetime64("2025-01-01") + rng.integers(99, size=60),
        "same": np.ones(60),
        "rare": np.where(np.arange(60) < 9, rng.random(60), np.nan),
        "typo": [*map(str, rng.random(59).round(1)), "0.5x"],
        "income": np.sort(rng.choice(90_000, 60, replace=False)),
        "number": rng.integers(40, size=60),
    }
    fit = bh.kmeans(data, 2)
    reasons = dict(fit.columns().select("term", "reason").rows())
    assert [name for name, reason in reasons.items() if not reason] == ["income", "number"]
    assert [x for x in reasons if "identifier" in reasons[x]] == list(data)[:4]
    assert all(name in str(fit) for name in data)
    assert "identifier" in codes(bh.kmeans(data, 2, columns=["serial", "income"]))
    assert bh.kmeans(data, 2, columns=["joined", "income"]).glance()["n_columns"] == 2


@pytest.mark.parametrize(
    ("name", "values", "used"),
    [
        ("userid", lambda rng: np.sort(rng.choice(10**7, 3_000, replace=False)), False),
        ("X", lambda rng: np.sort(rng.choice(1_000, 100, replace=False)), False),
        ("Alumno", lambda rng: np.arange(1, 7), False),
        ("Número", lambda rng: np.array([3, 5, 8, 9, 12, 20]), False),
        ("cod_cliente", lambda rng: rng.choice(10**8, 50), False),
        ("CustomerNo", lambda rng: np.arange(40).repeat(3), False),
        ("Cédula", lambda rng: rng.choice(10**8, 50), False),
        ("cluster", lambda rng: rng.choice(3, 50), False),
        ("x", lambda rng: np.arange(1, 7), True),
        ("rank", lambda rng: rng.permutation(30) + 1, True),
        ("paid", lambda rng: rng.choice(10**5, 50), True),
        ("idade", lambda rng: rng.choice(25, 22, replace=False) + 20, True),
        ("price_index", lambda rng: rng.choice(900, 30, replace=False), True),
    ],
)
def test_identifiers_are_told_from_measurements(name, values, used):
    rng = np.random.default_rng(0)
    column = values(rng)
    fit = bh.kmeans({name: column, "y": rng.random(column.size)}, 2, starts=1)
    assert (name in fit.space.numeric) == used


def test_descriptions_show_the_digits_that_vary_and_an_array_is_a_table():
    fit = bh.kmeans(np.array([[40.41, 1], [40.412, 2], [40.45, 1], [40.452, 2]]), 2, columns="V1")
    assert fit.descriptions()[0] == "Low V1 (40.411 against 40.431)."


def test_a_profile_has_each_clusters_means_and_shares():
    columns = ["body_mass_g", "bill_depth_mm", "sex"]
    fit = bh.kprototypes(PENGUINS, 3, columns=columns)
    rows = fit.augment().drop_nulls("cluster")
    for cluster, term, level, estimate, overall, difference in fit.profile().rows():
        values = rows[term] if level is None else (rows[term] == level).cast(float)
        own = values.filter(rows["cluster"] == cluster).mean()
        spread = values.std(ddof=int(level is None))
        assert_close(
            [estimate, overall, difference], [own, values.mean(), (own - overall) / spread]
        )
    assert any("high body_mass_g" in text.lower() for text in fit.descriptions())


@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize("kind", [None, "components", "3d", "profile"])
def test_every_plot_draws_for_any_number_of_columns(count, kind):
    fit = bh.kmeans(WINE[:, :count], 3)
    assert fit.plot(kind).axes
    solid = kind == "3d" or (count, kind) == (3, None)
    assert (fit._charts(kind)[0].panels[0].z is not None) == solid


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (MIXED, {"k": 0}, "k must be a whole number"),
        (MIXED, {"k": 2, "starts": 0}, "starts must be a whole number"),
        (MIXED, {"k": 2, "columns": ["x", "a"]}, "'a' holds categories"),
        (MIXED, {"k": 2, "columns": ["xx"]}, "no column 'xx'"),
        (MIXED[:0], {"k": 2}, "no rows"),
        (MIXED[:1], {"k": 1}, "all alike"),
        (MIXED["a", "b"], {"k": 2}, "kmodes for categories"),
        ({"x": [1, np.inf, 2]}, {"k": 2}, "infinite value in row 2"),
        ({"x": [1e300, 0, 2]}, {"k": 2}, "Change their units"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.kmeans(data, **options)


@pytest.mark.parametrize(
    ("command", "name", "used"),
    [
        ("kmeans", "mall_customers.csv", 3),
        ("kmodes", "house_votes.csv", 17),
        ("kprototypes", "german_credit.csv", 21),
    ],
)
def test_the_commands_need_only_k(command, name, used, capsys):
    assert run([command, str(shared(name)), "3", "--json"]) == 0
    said = json.loads(capsys.readouterr().out)
    assert (said["glance"]["n_columns"], len(said["tidy"])) == (used, 3)
