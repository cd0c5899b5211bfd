"""Projection pursuit: against R's held-out error, known directions and slow twins."""

import json
from dataclasses import replace
from itertools import accumulate

import numpy as np
import polars as pl
import pytest
from scipy.interpolate import BSpline
from scipy.special import ndtri

import betahat as bh
from betahat.cli import run
from betahat.core.errors import DataError, FitError, FormulaError, ModelFileError, OptionError
from betahat.curves.pursuit import backfitting
from betahat.curves.pursuit.ridges import Ridges
from betahat.curves.pursuit.sample import Sample
from tests.support import case_name, codes, reference, table


def frame(x, y):
    return pl.DataFrame({"y": y, **{f"x{i}": column for i, column in enumerate(x.T)}})


def drawn(n, columns, mean, noise=0.2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, columns))
    return frame(x, mean(*x.T) + noise * rng.standard_normal(n))


def two_ridges(a, b, c, *_):
    return np.sin(1.5 * (a + b)) + np.abs(a - 2 * c) / 3


def error(fit, new):
    return np.mean((fit.predict(new) - new[fit.response.strip("`")].to_numpy()) ** 2)


def directions(fit, column="estimate"):
    return fit.tidy()[column].to_numpy().reshape(fit.terms, -1)


@pytest.fixture(scope="module")
def data():
    return drawn(500, 4, two_ridges)


@pytest.fixture(scope="module")
def fit(data):
    return bh.ppr("y ~ .", data)


@pytest.mark.parametrize("case", reference("ppr_real"), ids=case_name)
def test_held_out_error_is_level_with_the_best_of_r(case):
    """R's number of terms is picked with hindsight, and ours from the training rows alone."""
    formula, rows = case["call"]["formula"], table(case["call"]["data"])
    rows = rows.filter(bh.lm(formula, rows).augment()["residual"].is_not_null())
    fold, total = np.arange(rows.height) % 5, 0.0
    for k in range(5):
        held = rows.filter(fold == k)
        total += error(bh.ppr(formula, rows.filter(fold != k)), held) * held.height
    assert total / rows.height < 1.05 * min(filter(None, case["errors"]))


def simulated(call):
    """The rows of the reference script, and the true directions."""
    count, modulus = (call["n"] + 2000) * (call["columns"] + 1), 2**31 - 1
    states = accumulate(range(count), lambda x, _: x * 48271 % modulus, initial=20240229)
    draws = ndtri(np.array(list(states))[1:] / modulus).reshape(call["columns"] + 1, -1)
    true = np.array([np.pad(call[a], (0, call["columns"] - len(call[a]))) for a in "uv"], float)
    true /= np.linalg.norm(true, axis=1, keepdims=True)
    names = {"sin": np.sin, "tanh": np.tanh, "exp": np.exp}
    mean = eval(call["mean"], names | dict(zip("uv", true @ draws[1:], strict=True)))
    return frame(draws[1:].T, mean + call["noise"] * draws[0]), true[: call["terms"]]


@pytest.mark.parametrize("case", reference("ppr_simulated"), ids=case_name)
def test_it_recovers_known_terms_and_predicts_as_well_as_r(case):
    call = case["call"]
    rows, true = simulated(call)
    fit = bh.ppr("y ~ .", rows[: call["n"]])
    assert fit.terms == call["terms"]
    assert error(fit, rows[call["n"] :]) < 1.05 * min(case["errors"])
    if product := call["mean"] == "u * v":
        # Only the plane of a product is determined.
        assert np.linalg.norm(directions(fit) @ true.T, axis=1).min() > 0.99
    else:
        assert np.abs(directions(fit) @ true.T).max(axis=0).min() > 0.995
    assert ("interchangeable_terms" in codes(fit)) == product


def test_an_exact_line_is_lm():
    rows = drawn(100, 3, lambda a, b, c: 5 + a - 2 * b + 2 * c, noise=0)
    fit = bh.ppr("y ~ .", rows)
    np.testing.assert_allclose(np.abs(directions(fit)), [[1 / 3, 2 / 3, 2 / 3]], atol=1e-6)
    np.testing.assert_allclose(fit.predict(), rows["y"], atol=1e-6)


@pytest.fixture
def ridges():
    rng = np.random.default_rng(0)
    knots = np.cumsum(rng.uniform(0.1, 0.7, (2, 9)), axis=1) - 2
    strengths = np.array([[0.5, 2.0], [0.1, 7.0]])
    return Ridges(rng.normal(size=(2, 3)), knots, rng.normal(size=(2, 10)), strengths, np.ones(2))


def test_the_splines_are_scipys_and_straight_beyond(ridges):
    z = np.hstack([ridges.knots, np.tile(np.linspace(-4, 4, 99), (2, 1))])
    for k, found in enumerate(ridges.heights(z)):
        spline = BSpline(np.pad(ridges.knots[k], 2, "edge"), ridges.coefficients[k], 2)
        inside = np.clip(z[k], *ridges.knots[k, [0, -1]])
        expected = spline(inside) + spline(inside, nu=1) * (z[k] - inside)
        np.testing.assert_allclose(found, expected, atol=1e-12)


def slopes(function, ridges):
    steps = 1e-6 * np.eye(ridges.directions.size + ridges.coefficients.size)
    return np.array([function(ridges.moved(x)) - function(ridges.moved(-x)) for x in steps]) / 2e-6


@pytest.fixture
def sample():
    rng = np.random.default_rng(1)
    return Sample.of(rng.normal(size=(5000, 3)), rng.normal(size=5000), rng.uniform(0.5, 1.5, 5000))


def test_the_cross_products_are_those_of_numerical_derivatives(ridges, sample):
    whole = np.vstack([sample.less(ridges).y, slopes(lambda x: x.total(sample.x), ridges)])
    expected = np.tril(whole * sample.w @ whole.T)
    np.testing.assert_allclose(np.tril(sample.gram(ridges)), expected, 1e-5, 1e-3)
    assert sample.rss(ridges) == pytest.approx(expected[0, 0])


def test_the_gradient_is_that_of_the_penalised_sum(ridges, sample):
    from betahat.curves.pursuit.ridges import levels
    from betahat.kernels.pursuit.penalties import fill_forms, penalise, penalty

    forms, room = np.zeros((2, 2, 10, 10)), np.empty((2, 10))
    fill_forms(ridges.knots, levels(9), forms)

    def state(x):
        return x.directions, x.coefficients, forms, x.strengths, room

    matrix, gradient = np.empty((26, 26)), np.empty(26)
    penalise(*state(ridges), sample.variances, sample.n, sample.gram(ridges), matrix, gradient)
    expected = slopes(lambda x: sample.rss(x) + penalty(*state(x)), ridges)
    np.testing.assert_allclose(-2 * gradient, expected, 1e-5, 1e-2)
    assert np.linalg.eigvalsh(matrix).min() > 0


def test_backfitting_term_by_term_reaches_the_same_fit(data, fit, monkeypatch):
    monkeypatch.setattr(backfitting, "_GROUP", 1)
    singly = bh.ppr("y ~ .", data, terms=2)
    assert singly.converged
    np.testing.assert_allclose(directions(singly), directions(fit), atol=0.01)
    assert np.std(singly.predict() - fit.predict()) < 0.01


@pytest.mark.parametrize("terms", [None, 4])
def test_units_shifts_and_order_do_not_matter(data, terms):
    units = np.array([1e6, -1.0, 1e-5, 7.0])
    x = data.drop("y").to_numpy() * units + [5e6, 2000, 0, -3]
    one = bh.ppr("y ~ .", data, terms=terms)
    other = bh.ppr("y ~ x3 + x2 + x1 + x0", frame(x, 10 - 1000 * data["y"]), terms=terms)
    np.testing.assert_allclose((10 - other.predict()) / 1000, one.predict(), atol=1e-6)
    standardised = np.abs(directions(other, "std_estimate")[:2, ::-1])
    np.testing.assert_allclose(standardised, np.abs(directions(one, "std_estimate")[:2]), atol=1e-6)
    own = directions(other)[0, ::-1] * units
    assert abs(own @ directions(one)[0]) == pytest.approx(np.linalg.norm(own))


def test_a_large_table_gives_one_answer_on_any_threads(monkeypatch):
    rows, answers = drawn(40_000, 6, two_ridges), []
    for threads in "13":
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        fit = bh.ppr("y ~ .", rows, terms=2)
        answers.append(fit.to_json())
    assert answers[0] == answers[1]
    assert fit.glance()["training_rmse"] == pytest.approx(0.2, rel=0.02)


def test_a_signal_too_faint_for_a_sample_is_found_on_more_rows():
    fit = bh.ppr("y ~ .", drawn(60_000, 8, lambda a, b, *_: (a + b) ** 2 / 40, noise=1))
    assert (fit.terms, fit.choice.folds, fit.choice.n) == (1, 1, 12_000)
    assert directions(fit)[0, :2].sum() / 2**0.5 > 0.98


def test_the_table_rebuilds_the_predictions(data, fit):
    standardised, parts = directions(fit, "std_estimate"), fit.projections().to_numpy()
    x = data.drop("y").to_numpy()
    scores = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    np.testing.assert_allclose(parts[:, :2], scores @ standardised.T, atol=1e-10)
    np.testing.assert_allclose(fit.intercept + parts[:, 2:].sum(axis=1), fit.predict())
    np.testing.assert_allclose(parts[:, 2:].mean(axis=0), 0, atol=1e-10)
    variances = parts[:, 2:].var(axis=0)
    np.testing.assert_allclose(directions(fit, "share")[:, 0], variances / variances.sum())
    assert variances[0] > variances[1]
    assert (standardised.max(axis=1) == np.abs(standardised).max(axis=1)).all()
    assert fit.glance()["training_rmse"] ** 2 == pytest.approx(error(fit, data))


def test_beyond_the_data_a_curve_goes_straight_and_then_level():
    x = np.linspace(0, 4, 50)
    fit = bh.ppr("y ~ x", {"x": x, "y": 2 * x}, terms=1)
    found = fit.predict({"x": [-1e100, -0.5, 4.5, 5.0, 6.0, 1e100, None]})
    np.testing.assert_allclose(found, [-2, -1, 9, 10, 10, 10, np.nan], atol=1e-5)


def test_the_table_of_cross_validation(data, fit):
    curve = fit.curve()
    assert curve["terms"].to_list() == list(range(fit.max_terms + 1))
    assert curve.filter("chosen")["held_out_rmse"].item() == fit.glance()["held_out_rmse"]
    assert fit.glance()["held_out_rmse"] == pytest.approx(0.2, rel=0.1)
    assert "in use" in str(fit)
    assert bh.ppr("y ~ .", data, max_terms=6, folds=2).curve().height == 7
    assert codes(bh.ppr("y ~ .", data, max_terms=2)) == ["still_improving"]
    given = bh.ppr("y ~ .", data, terms=2)
    for asking in (given.curve, lambda: given.plot("error")):
        with pytest.raises(OptionError, match="without the option terms"):
            asking()


def test_weights_discount_rows(data):
    bad = np.arange(data.height) % 4 == 0
    spoilt = data.with_columns(y=data["y"] + 5 * bad * data["x3"])
    light = bh.ppr("y ~ .", spoilt, terms=2, weights=np.where(bad, 1e-4, 1))
    assert error(light, data) < 0.05 < 1 < error(bh.ppr("y ~ .", spoilt, terms=2), data)
    scaled = bh.ppr("y ~ .", spoilt, terms=2, weights=np.where(bad, 1, 1e4))
    np.testing.assert_allclose(scaled.predict(), light.predict(), atol=1e-6)
    without = bh.ppr("y ~ .", data.filter(~bad), terms=2).predict(data)
    np.testing.assert_allclose(bh.ppr("y ~ .", spoilt, terms=2, weights=1 - bad).predict(), without)


def test_factors_join_the_projection_whatever_their_first_level():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=400), rng.integers(3, size=400)
    y = np.tanh(x + np.array([-1, 0, 1])[level]) + rng.normal(0, 0.05, 400)
    one, other = (
        bh.ppr("y ~ .", {"y": y, "x": x, "g": np.array(list(names))[level]})
        for names in ("abc", "cab")
    )
    np.testing.assert_allclose(directions(one) / directions(one)[0, 0], [[1, -1, 0, 1]], atol=0.03)
    np.testing.assert_allclose(one.predict(), other.predict(), atol=1e-6)
    with pytest.raises(DataError, match="level 'd'"):
        one.predict({"x": [0], "g": ["d"]})


def test_collinear_and_constant_columns(data, fit):
    more = bh.ppr("y ~ .", data.with_columns(twin=3 * pl.col("x0") + 1, same=pl.lit(2.0)))
    assert codes(more) == ["constant_columns", "collinear_columns"]
    assert "'x0', 'twin'" in more.findings[1].message
    weights = directions(more, "std_estimate")
    np.testing.assert_allclose(weights[:, 0], weights[:, 4])
    assert not weights[:, 5].any()
    assert np.std(more.predict() - fit.predict()) < 0.02


def test_findings(data, fit):
    assert codes(fit) == []
    assert codes(bh.ppr("y ~ .", data, terms=2, iterations=1)) == ["not_converged"]
    assert "too_few_rows" in codes(bh.ppr("y ~ .", data[:40], terms=2))
    assert "idle_terms" in codes(bh.ppr("y ~ x0", data, terms=3))
    assert "no_better_than_guessing" in codes(bh.ppr("y ~ x3", data))


@pytest.mark.parametrize(("n", "columns"), [(3, 1), (5, 4), (10, 2), (25, 80)])
def test_few_rows_give_a_fit_with_a_caution(n, columns):
    fit = bh.ppr("y ~ .", drawn(n, columns, lambda a, *_: a))
    assert "too_few_rows" in codes(fit)
    assert np.isfinite(fit.predict()).all()


def test_it_works_with_the_tools_for_models(data, fit):
    assert fit.importance()["term"][-1] == "x3"
    two = bh.ppr("y ~ .", data, terms=2)
    assert bh.cross_validate(two, folds=3, grid={"terms": [1, 2]}).best.terms == 2
    assert "ppr" in str(bh.compare(two, bh.lm("y ~ .", data), folds=3))
    for kind in ("ridges", "directions", "error", "effects"):
        assert fit.plot(kind).axes


def test_a_fold_may_have_nothing_that_varies():
    rows = {"y": np.arange(12.0), "x": [1.0] + [0.0] * 11, "g": ["a"] + ["b"] * 11}
    judged = bh.cross_validate(bh.ppr("y ~ .", rows), folds=12)
    assert judged.glance()["rmse"] < 4


def test_a_saved_model_holds_no_rows(tmp_path):
    for n in (500, 20_000):
        bh.ppr("y ~ .", drawn(n, 3, two_ridges), terms=2).save(tmp_path / f"{n}.bh")
    assert (tmp_path / "20000.bh").stat().st_size < (tmp_path / "500.bh").stat().st_size + 1_000


def test_a_damaged_model_never_reaches_the_kernel(fit, tmp_path):
    short = replace(fit.ridges, coefficients=fit.ridges.coefficients[:, :3])
    replace(fit, ridges=short, effects=()).save(tmp_path / "bad.bh")
    with pytest.raises(ModelFileError, match="damaged"):
        bh.load(tmp_path / "bad.bh")


@pytest.mark.parametrize(
    ("formula", "options", "kind", "message"),
    [
        ("a ~ x", {}, DataError, "holds the classes 'ana'.*Use mlp"),
        ("event ~ x", {}, DataError, 'task="regression"'),
        ("y ~ 1", {}, FormulaError, "no predictor"),
        ("y ~ I(0 * x)", {}, FitError, "Every predictor is constant"),
        ("y ~ factor(x) * g", {}, FitError, "at most 1,000 columns"),
        ("y ~ x", {"terms": 0}, OptionError, "terms must be a whole number"),
        ("y ~ x", {"terms": 2.5}, OptionError, "terms must be a whole number"),
        ("y ~ x", {"max_terms": 51}, OptionError, "at most 50"),
        ("y ~ x", {"terms": 3, "max_terms": 2}, OptionError, "cannot be below terms"),
        ("y ~ x", {"folds": 1}, OptionError, "folds"),
        ("y ~ x", {"seed": -1}, OptionError, "seed"),
        ("y ~ x", {"task": "classification"}, OptionError, "task"),
    ],
)
def test_refusals(formula, options, kind, message):
    with pytest.raises(kind, match=message):
        bh.ppr(formula, table("mixed"), **options)


def test_two_values_can_be_taken_for_a_number():
    fit = bh.ppr("event ~ x + z", table("mixed"), terms=1, task="regression")
    assert fit.predict().mean() == pytest.approx(table("mixed")["event"].mean(), abs=1e-4)


def test_the_command(capsys):
    options = ["--terms", "2", "--max-terms", "4", "--seed", "1", "--json"]
    assert run(["ppr", "body_mass_g ~ .", "example:penguins", *options]) == 0
    fit = bh.ppr("body_mass_g ~ .", table("penguins"), terms=2, max_terms=4, seed=1)
    assert json.loads(capsys.readouterr().out) == json.loads(fit.to_json())
    assert run(["ppr", "species ~ .", "example:penguins"]) == 2
