"""Principal components against prcomp, and every method against a plain SVD."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import betahat as bh
from betahat.cli import run
from betahat.core.threads import serial_blas
from tests.support import assert_close, case_name, codes, reference, table

WINE, PENGUINS = table("wine"), table("penguins")


def data_named(name):
    if name == "powers":
        return {f"V{j}": np.arange(1, 31) ** j for j in range(1, 10)}
    if name == "wide":
        i = np.arange(1, 13)
        return {f"V{j}": (i * i * j + 7 * j * j * i + i) % 101 + i * (j % 3) for j in range(1, 41)}
    return table(name)


def structured(n, p, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n, 12)) * 0.8 ** np.arange(12) @ rng.normal(size=(12, p))
    return 3 + signal + 0.3 * rng.normal(size=(n, p))


def assert_like_svd(fit, x):
    x = (x - x.mean(axis=0)) if fit.centred else x
    size = np.sqrt((x**2).sum(axis=0) / (len(x) - 1))
    x = x / np.where((size > 0) & fit.scaled, size, 1)
    with serial_blas():
        _, values, rows = np.linalg.svd(x, full_matrices=False)
    count = fit.std_devs.size
    rotation = rows[:count].T * np.sign(np.sum(rows[:count].T * fit.rotation, axis=0))
    assert_close(fit.std_devs, values[:count] / np.sqrt(len(x) - 1), 1e-7)
    assert_close(fit.tidy()["share"], values[:count] ** 2 / (values @ values), 1e-7)
    assert_close(fit.rotation, rotation, 0, 1e-6)
    assert_close(fit.scores / fit.std_devs, x @ rotation / fit.std_devs, 0, 1e-5)


@pytest.mark.parametrize("case", reference("projections"), ids=case_name)
def test_it_agrees_with_prcomp(case):
    call = dict(case["call"])
    fit = bh.pca(data_named(call.pop("data")), columns=case["columns"], **call)
    rotation = np.reshape(case["rotation"], (-1, len(case["columns"]))).T
    signs = np.sign(np.sum(rotation * fit.rotation, axis=0))
    assert fit.n == case["n"]
    assert_close(fit.tidy()["std_dev"], case["std_dev"], 1e-8)
    assert_close(fit.loadings().drop("term").to_numpy() * signs, rotation, 1e-6, 1e-10)
    scores = np.reshape(case["scores"], (-1, 4)).T
    assert_close(fit.scores[np.array(case["rows"]) - 1] * signs, scores, 1e-6, 1e-12)
    assert fit.glance()["cumulative_share"] == pytest.approx(1)


@pytest.mark.parametrize("shape", [(300, 8), (40, 1_200), (1_300, 1_100)])
def test_tiny_components_keep_their_digits(shape):
    rng, values = np.random.default_rng(1), 10.0 ** -np.arange(8)
    left = rng.normal(size=(shape[0], 8))
    left, right = (np.linalg.qr(x).Q for x in (left - left.mean(0), rng.normal(size=(shape[1], 8))))
    fit = bh.pca(left * values @ right.T, scale=False, components=8)
    assert_close(fit.std_devs * np.sqrt(shape[0] - 1), values, 1e-7)
    assert_close(np.abs(right.T @ fit.rotation), np.eye(8), 0, 1e-7)


def test_a_huge_mean_costs_no_digits():
    x = np.round(structured(500, 4) * 64)
    assert_close(bh.pca(x + 1e12).std_devs, bh.pca(x).std_devs, 1e-9)


@pytest.mark.parametrize(
    ("n", "p", "count", "options"),
    [
        (9_000, 30, None, {}),
        (30, 200, None, {"scale": False}),
        (80, 1_500, None, {}),
        (80, 1_500, 3, {"center": False}),
        (1_020, 1_050, 4, {}),
    ],
)
def test_arrays_of_every_shape(n, p, count, options):
    x = structured(n, p)
    fit = bh.pca(x, components=count, **options)
    assert fit.std_devs.size == (count or (10 if p > 1_000 else min(n - 1, p)))
    assert_like_svd(fit, x)


@pytest.mark.parametrize("shape", [(600, 300), (250, 700), (50, 9)])
@pytest.mark.parametrize("options", [{}, {"scale": False}, {"scale": False, "center": False}])
def test_sparse_matrices(shape, options):
    x = sparse.random_array(shape, density=0.1, rng=0, format="csc")
    before = x.toarray()
    fit = bh.pca(x, components=5, **options)
    assert_like_svd(fit, before)
    assert_close(fit.predict(before[:3]), fit.predict(x.tocsr()[:3]), 0, 1e-12)
    assert (x.toarray() == before).all()


def test_a_sparse_matrix_stays_sparse():
    x = sparse.random_array((8_000, 6_000), density=0.001, rng=0) * 0.99 ** np.arange(6_000)
    tracemalloc.start()
    fit = bh.pca(x, components=2, scale=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 8 * 8_000 * 6_000
    assert_close(fit.scores.std(axis=0, ddof=1), fit.std_devs)


def test_equal_variances_and_too_low_a_rank():
    dummies = sparse.csr_array((np.ones(900), (np.arange(900), np.arange(900) % 300)))
    assert_close(bh.pca(dummies).std_devs, np.full(10, np.sqrt(300 / 299)))
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 300))
    for fit in (bh.pca(sparse.csr_array(x)), bh.pca(x, components=10)):
        assert fit.glance()["cumulative_share"] == pytest.approx(1)
        assert_close(fit.rotation.T @ fit.rotation, np.eye(10), 0, 1e-10)
        assert "PC3, PC4" in fit.findings[0].message


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("extra", [False, True])
def test_a_wide_frame_is_screened_like_a_narrow_one(library, extra):
    x = structured(40, 1_100)
    x[3, 5] = np.nan
    columns = {f"g{j}": x[:, j] for j in range(1_100)}
    columns |= {"id": np.arange(40.0), "kind": ["a", "b"] * 20, "dose": x[:, 0] * 2}
    columns |= {"count": np.arange(40) % 3} if extra else {}
    frame = library(columns)
    fit = bh.pca(frame, by="dose", components=3)
    assert fit.terms[1_099:] == ("g1099", "count")[: 1 + extra]
    assert codes(fit) == ["columns_left_out", "rows_dropped"]
    used = np.column_stack([columns[name] for name in fit.terms])
    assert_close(fit.scores, bh.pca(used, components=3).scores, 0, 1e-9)


def test_the_largest_loading_is_positive_whatever_the_order_of_the_rows():
    fit = bh.pca(WINE)
    assert (fit.rotation.max(axis=0) == np.abs(fit.rotation).max(axis=0)).all()
    for data in (WINE, WINE.reverse()):
        assert (bh.pca(data, columns=["Alcohol", "OD280"]).rotation[0] > 0).all()


@pytest.mark.parametrize("shape", [(130_000, 40), (1_100, 2_400)])
def test_threads_change_nothing(shape, monkeypatch):
    x, found = structured(*shape), []
    for threads in "13":
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        found.append(bh.pca(x, components=3).rotation)
    assert (found[0] == found[1]).all()


def test_every_kind_of_table_gives_the_same():
    import dask.dataframe as dd

    fit, frame = bh.pca(PENGUINS), PENGUINS.to_pandas()
    for data in (frame, PENGUINS.lazy(), dd.from_pandas(frame, npartitions=3)):
        assert_close(bh.pca(data).scores, fit.scores, 0, 1e-11)


def test_scores_line_up_with_the_rows():
    frame = PENGUINS.to_pandas().set_index(np.arange(344) * 2)
    fit = bh.pca(frame, components=2)
    assert np.flatnonzero(np.isnan(fit.scores[:, 0])).tolist() == [3, 271]
    assert fit.augment().index.equals(frame.index)
    assert_close(fit.augment()[["PC1", "PC2"]].to_numpy(), fit.scores)
    assert_close(fit.predict(frame.iloc[:9, ::-1]), fit.scores[:9], 1e-12)
    assert_close(fit.predict(frame[list(fit.terms)].to_numpy()), fit.scores, 1e-12)
    assert fit.predict(frame[:0]).shape == (0, 2)


def test_later_edits_to_an_array_change_nothing():
    x = structured(20, 3)
    fit, expected = bh.pca(x, columns=["a", "b", "c"]), bh.pca(x.copy()).scores
    x[:] = 0
    assert_close(fit.augment().to_numpy(), expected)
    assert fit.loadings()["term"].to_list() == ["a", "b", "c"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(700, 4), (7, 30)])
def test_a_constant_column_has_no_weight(form, shape):
    x = structured(*shape)
    fit = bh.pca(form(np.insert(x, 1, 0.1, axis=1)), components=3)
    assert codes(fit) == ["constant_columns"]
    assert not fit.rotation[1].any()
    assert_close(fit.scores, bh.pca(x, components=3).scores, 0, 1e-9)


def test_a_column_that_varies_only_in_dropped_rows_is_constant():
    data = {"a": [0.3] * 7 + [9.1] * 20, "b": [1.5, 2, 4, 3, 7, 1, 2] + [None] * 20}
    assert "constant_columns" in codes(bh.pca(data, columns=["a", "b"]))


def test_findings():
    assert codes(bh.pca(WINE, scale=False)) == ["one_column_dominates"]
    total = WINE.select("Alcohol", "Ceniza", total=pl.col("Alcohol") + pl.col("Ceniza"))
    fit = bh.pca(total)
    assert codes(fit) == ["collinear"]
    assert fit.std_devs[2] < 1e-13
    assert codes(bh.pca(data_named("powers"), columns=[f"V{j}" for j in range(2, 10)])) == []


def test_the_advice():
    text = " ".join(str(fit := bh.pca(WINE, by="cultivar")).split())
    assert "Keep 3 components" in text
    assert "66.5% of the total. It takes 8 to hold 90%." in text
    assert fit.descriptions()[0].startswith("It rises with Flavonoides (0.42)")
    assert "Ask for more components" in " ".join(str(bh.pca(WINE, components=2)).split())


def test_biplots(tmp_path):
    def legend(figure):
        return [text.get_text() for text in figure.findobj(lambda x: hasattr(x, "get_text"))]

    fit = bh.pca(PENGUINS, by="species")
    assert {"Gentoo", "body_mass_g"} <= {*legend(fit.plot("biplot"))}
    assert {"female", "(missing)"} <= {*legend(fit.biplot(components=(3, 1), by="sex"))}
    assert "body_mass_g 2700 to 3550" in legend(fit.biplot(by="body_mass_g"))
    with pytest.raises(bh.BetahatError, match="two different whole numbers from 1 to 5"):
        fit.biplot(components=(1, 6))
    fit.save(tmp_path / "pca.bh")
    loaded = bh.load(tmp_path / "pca.bh")
    assert "body_mass_g" in legend(loaded.plot("biplot"))
    with pytest.raises(bh.BetahatError, match="saved result leaves them out"):
        loaded.augment()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (WINE[:0], {}, "no rows"),
        (WINE[:1], {}, "at least 2 complete rows"),
        (np.ones((5, 2)), {}, "all alike"),
        (np.empty((0, 2)), {}, r"shape \(0, 2\)"),
        (np.arange(5), {}, "two dimensions"),
        (np.array([["a"]]), {}, "real numbers"),
        ({"a": [1.5, np.inf, 2]}, {}, "'a' has the value inf in row 2"),
        (sparse.csr_array([[1, 0], [0, np.nan]]), {}, "'V2' has the value nan in row 2"),
        ({"a": [1e200, -2e200, 1.5]}, {}, "too extreme"),
        ({"a": [1e-200, 2e-200, 4e-200]}, {}, "too extreme"),
        ({"a": [1.5, 2], "b": [None, None]}, {"columns": ["a", "b"]}, "2 in 'b'"),
        (PENGUINS, {"columns": ["year", "sex"]}, "'sex' holds categories"),
        (WINE, {"components": 15}, "at most 14"),
        (WINE, {"components": 0.9}, "whole number"),
        (WINE, {"center": "no"}, "True or False"),
        (WINE, {"by": "cultivr"}, "Did you mean 'cultivar'"),
        (WINE["Alcohol"].to_frame(), {"by": "Alcohol"}, "only column"),
        (np.eye(3), {"by": "V1"}, "data is a matrix"),
        (np.eye(3), {"columns": ["a", "b"]}, "needs 3 different"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.pca(data, **options)


def test_bad_new_rows():
    with pytest.raises(bh.BetahatError, match="has 3 columns"):
        bh.pca(WINE).predict(np.eye(3))
    with pytest.raises(bh.BetahatError, match="no column 'Alcohol'"):
        bh.pca(WINE).predict(WINE.drop("Alcohol"))


def test_the_command_line(tmp_path, capsys):
    model, scores = str(tmp_path / "pca.bh"), str(tmp_path / "scores.csv")
    assert run(["pca", "example:wine", "--components", "2", "--save", model, "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["tidy"]) == 2
    assert run(["predict", model, "example:wine", "--output", scores]) == 0
    assert_close(bh.read(scores)["PC2"], bh.pca(WINE).scores[:, 1])


def test_the_column_that_colours_is_not_called_unused():
    (note, *_) = bh.pca(bh.datasets.penguins(), by="species").findings
    assert "island" in note.message
    assert "species" not in note.message
