from fractions import Fraction

import numpy as np
import pytest

import betahat as bh
from tests.support import assert_close, codes, table

MIXED = table("mixed")


def exact_least_squares(columns, y):
    """The normal equations in rational arithmetic."""
    rows = [[Fraction(float(value)) for value in column] for column in (*columns, y)]
    system = [[sum(a * b for a, b in zip(p, q, strict=True)) for q in rows] for p in rows[:-1]]
    for j in range(len(system)):
        pivot = system[j] = [value / system[j][j] for value in system[j]]
        system = [
            row if row is pivot else [a - row[j] * b for a, b in zip(row, pivot, strict=True)]
            for row in system
        ]
    return [float(row[-1]) for row in system]


def test_a_cubic_in_calendar_year():
    rng = np.random.default_rng(1)
    year = rng.integers(1990, 2025, 300).astype(float)
    y = np.sin(year / 8) + rng.normal(size=300)
    fit = bh.lm("y ~ t + I(t^2) + I(t^3)", {"y": y, "t": year})
    assert_close(fit.tidy()["estimate"], exact_least_squares([year**k for k in range(4)], y), 1e-9)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_dummy_beside_huge_incomes(family):
    rng = np.random.default_rng(2)
    income, flag = rng.normal(5e7, 1e5, 3_000), rng.integers(2, size=3_000)
    y = (flag + (income - 5e7) / 2e5 + rng.logistic(size=3_000) > 0).astype(float)
    data = {"y": y, "flag": flag, "income": income}
    raw, scaled = (
        bh.glm(f"y ~ flag + {x}", data, family=family) for x in ("income", "scale(income)")
    )
    assert_close(raw.tidy()[1].row(0)[1:], scaled.tidy()[1].row(0)[1:], 1e-7)
    assert raw.tidy()["statistic"][1] > 8


@pytest.mark.parametrize("seed", range(25))
def test_random_designs_against_the_singular_value_decomposition(seed):
    """Any scales, offsets, weights and planted dependencies, in one piece or many."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice([30, 2_000, 40_000]), rng.integers(2, 9)
    base = rng.normal(size=(p, n)) + rng.choice([0, 0.5, 300]) * rng.normal(size=n)
    scales, shifts = 10.0 ** rng.integers(-6, 7, p), rng.choice([0, 10, 1e4], p)
    x = (base + shifts[:, None]) * scales[:, None]
    y, weights = rng.normal(size=p) @ base + rng.normal(size=n), rng.gamma(2, size=n)
    data = {"y": y, "w": weights, **{f"x{j}": x[j] for j in range(p)}}
    data["sum"] = x[0] / scales[0] - 3 * x[1] / scales[1]
    names = ["x0", "x1", "sum", *(f"x{j}" for j in range(2, p))]
    fit = bh.lm(f"y ~ {' + '.join(names)}", data, weights="w")
    matrix = (np.vstack([np.ones(n), base]) * np.sqrt(weights)).T
    inverse = np.linalg.pinv(matrix)
    beta = inverse @ (y * np.sqrt(weights))
    sigma = np.linalg.norm(y * np.sqrt(weights) - matrix @ beta) / np.sqrt(n - p - 1)
    errors = sigma * np.linalg.norm(inverse, axis=1)
    tidy = fit.tidy()[1:]
    assert_close(tidy["estimate"], np.insert(beta[1:] / scales, 2, np.nan), 1e-7)
    assert_close(tidy["std_error"], np.insert(errors[1:] / scales, 2, np.nan), 1e-7)


def test_a_difference_of_large_numbers_is_aliased():
    rng = np.random.default_rng(4)
    start, duration = 1.7e9 + rng.uniform(0, 1e6, 99).round(3), rng.uniform(0, 50, 99).round(3)
    data = {"y": rng.normal(size=99), "start": start, "end": start + duration, "took": duration}
    assert np.isnan(bh.lm("y ~ .", data).tidy()["estimate"].to_numpy()).tolist() == [0, 0, 0, 1]


def test_nested_factors_with_many_levels():
    rng = np.random.default_rng(5)
    town = rng.integers(60, size=20_000)
    data = {"y": rng.normal(size=20_000), "town": town, "state": town // 6}
    fit = bh.lm("y ~ factor(state) + factor(town)", data)
    assert (fit.estimates.rank, codes(fit)) == (60, ["aliased"])
    assert_close(fit.predict(), (np.bincount(town, data["y"]) / np.bincount(town))[town], 1e-9)


def test_an_empty_cell_has_no_prediction():
    fit = bh.lm("bill_length_mm ~ species * island", table("penguins"))
    with pytest.warns(bh.BetahatWarning, match="first is row 2"):
        predicted = fit.predict({"species": "Gentoo", "island": ["Biscoe", "Dream"]})
    assert_close(predicted, [47.504878, np.nan])


def test_predictions_keep_their_rows():
    fit = bh.lm("y ~ x + a + factor(k)", MIXED)
    new = {"x": [0.5, None, 1.0, 0.5], "a": ["bea", "ana", None, "bea"], "k": ["2", "1", "1", "2"]}
    expected = sum(fit.coefficients[x] for x in ("(Intercept)", "abea", "factor(k)2"))
    expected += fit.coefficients["x"] / 2
    assert_close(fit.predict(new), [expected, None, None, expected])
    assert_close(fit.predict({"x": [None], "a": [None], "k": [None]}), [None])
    assert fit.predict(MIXED[:0], interval="prediction").shape == (0, 4)


def test_an_unseen_level_is_named():
    with pytest.raises(bh.BetahatError, match=r"'a' has the level 'Bea' in row 2.*mean 'bea'"):
        bh.lm("y ~ a", MIXED).predict({"a": ["ana", "Bea"]})


def test_weights_and_offsets_as_values():
    named = bh.lm("y ~ x", MIXED, weights="w", offset="z")
    given = bh.lm("y ~ x", MIXED, weights=MIXED["w"], offset=MIXED["z"].to_list())
    assert given.glance() == named.glance()
    assert given.augment().columns == named.augment().columns
    with pytest.raises(bh.BetahatError, match="offset was given as a list"):
        given.predict(MIXED)
    with pytest.raises(bh.BetahatError, match="weights of the new rows"):
        named.predict({"x": 1, "z": 1}, interval="prediction")
    by_option = named.predict({"x": 1, "z": 1}, interval="prediction", weights=2)
    assert by_option.equals(named.predict({"x": 1, "z": 1, "w": 2}, interval="prediction"))


def test_an_offset_is_not_explained_variation():
    shifted, plain = bh.lm("y ~ x + offset(z)", MIXED), bh.lm("I(y - z) ~ x", MIXED)
    assert shifted.r_squared == pytest.approx(plain.r_squared)


@pytest.mark.parametrize(
    ("y", "code"), [([1, 3], "no_residual_df"), ([0.1, 0.4, 0.7, 1.0], "perfect_fit")]
)
def test_an_exact_fit_warns_at_the_users_line(y, code):
    with pytest.warns(bh.BetahatWarning) as caught:
        fit = bh.lm("y ~ x", {"y": y, "x": range(len(y))})
    assert codes(fit) == [code]
    assert caught[0].filename == __file__


def test_intervals_cover_at_their_rate():
    rng, hits = np.random.default_rng(6), np.zeros(2)
    for _ in range(1_000):
        x = rng.normal(size=8)
        fit = bh.lm("y ~ x", {"y": 2 * x + rng.normal(size=8), "x": x})
        slope, new = (
            fit.confint(level=0.9)[1],
            fit.predict({"x": 2}, interval="prediction", level=0.9),
        )
        pairs = (slope, 2), (new, 4 + rng.normal())
        hits += [row["conf_low"][0] < truth < row["conf_high"][0] for row, truth in pairs]
    assert_close(hits / 1_000, [0.9, 0.9], 0, 0.03)


def test_rows_of_zero_weight_have_no_say():
    data = {"y": [1, 2, 4, 7, 12, 3], "w": [1, 1, 1, 1, 1, 0], "x": [1, 2, 3, 4, 5, -1e12]}
    assert_close(bh.lm("y ~ x", data, weights="w").tidy()["estimate"], [-2.9, 2.7], 1e-12)
    fit = bh.glm("y ~ log(x)", data, weights="w", family="gamma")
    assert (fit.converged, fit.n, fit.glance()["n_dropped"]) == (True, 5, 0)


def test_a_series_is_matched_by_its_index():
    data = MIXED.to_pandas()
    expected = bh.lm("y ~ x", data, weights="w").tidy()["estimate"]
    assert_close(
        bh.lm("y ~ x", data.sort_values("x"), weights=data["w"]).tidy()["estimate"], expected
    )
    with pytest.raises(bh.BetahatError, match="does not match"):
        bh.lm("y ~ x", data[80:], weights=data["w"][:80])
    with pytest.raises(bh.BetahatError, match="different indexes"):
        bh.lm("y ~ x", {"y": data["y"], "x": data["x"].sort_values()})


def test_clustering_by_the_only_term_warns():
    with pytest.warns(bh.BetahatWarning, match="single cluster"):
        bh.lm("y ~ g", MIXED, cluster="g")


def test_standardised_coefficients_are_those_of_scaled_columns():
    fit = bh.lm("y ~ x + z + flag", MIXED, standardize=True)
    scaled = bh.lm("scale(y) ~ scale(x) + scale(z) + scale(flag)", MIXED)
    assert_close(fit.tidy()["std_estimate"], [None, *scaled.tidy()["estimate"][1:]], 1e-10)
    fit, scaled = (
        bh.glm(f"event ~ {z}", MIXED, family="binomial", standardize=True)
        for z in ("z", "scale(z)")
    )
    assert_close(fit.tidy()["std_estimate"][1], scaled.coefficients["scale(z)"], 1e-8)


def test_several_responses_are_separate_fits_on_common_rows():
    fit = bh.lm("cbind(y, size = log(gappy)) ~ x + a", MIXED, weights="w", robust="HC2")
    for name, response in {"y": "y", "size": "log(gappy)"}.items():
        alone = bh.lm(f"{response} ~ x + a", MIXED.drop_nulls("gappy"), weights="w", robust="HC2")
        tidy = fit.tidy().filter(response=name)
        assert_close(tidy["estimate", "std_error"], alone.tidy()["estimate", "std_error"], 1e-10)
        assert_close(fit[name].check().tidy()["statistic"], alone.check().tidy()["statistic"], 1e-8)
    assert_close(fit.predict(MIXED)[:, 1], alone.predict(MIXED), 1e-10)
