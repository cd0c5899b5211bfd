import json
import warnings

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

import betahat as bh
from betahat.cli import run
from betahat.regression.categorical.class_plots import probability_band
from tests.support import REFERENCE, assert_close, case_name, codes, floats, reference, table

MIXED = table("mixed")
MEASUREMENTS = "bill_length_mm + bill_depth_mm + flipper_length_mm + body_mass_g"


def quietly(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bh.BetahatWarning)
        return bh.multinom(*arguments, **options)


def drawn(rng, eta):
    return (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)


@pytest.mark.parametrize("case", reference("categorical_multinom"), ids=case_name)
def test_against_nnet(case):
    call = dict(case["call"])
    fit = bh.multinom(call.pop("formula"), table(call.pop("data")), **call)
    tidy, others = fit.tidy(), case["classes"][1:]
    assert tidy["class"].to_list() == [name for name in others for _ in case["terms"]]
    assert tidy["term"].to_list() == case["terms"] * len(others)
    assert_close(tidy["estimate"], case["estimate"], atol=1e-12)
    assert_close(tidy["std_error"], case["std_error"])
    assert_close(fit.vcov()[-1], case["last_covariances"], atol=1e-12)
    for name, value in case["glance"].items():
        assert_close(fit.glance()[name], value, label=name)
    chances = fit.predict_proba()[np.array(case["rows"]) - 1][case["classes"]]
    assert_close(chances.to_numpy().T.ravel(), case["chances"])
    for kind in (2, 3):
        if expected := case.get(f"type{kind}"):
            tests = bh.anova(fit, type=kind).tidy()
            assert (list(tests["term"]), list(tests["df"])) == (expected["term"], expected["df"])
            assert_close(tests["statistic"], expected["statistic"])


def test_two_classes_are_logistic_regression():
    ours, logistic = bh.multinom("b ~ y * a", MIXED), bh.glm("b ~ y * a", MIXED, family="binomial")
    for name in ("estimate", "std_error", "conf_low"):
        expected = logistic.tidy(method="wald", exponentiate=True, level=0.9)[name]
        assert_close(ours.tidy(exponentiate=True, level=0.9)[name], expected)
    assert_close(ours.confint()["conf_high"], logistic.confint(method="wald")["conf_high"])
    assert_close(ours.glance()["p_value"], logistic.glance()["p_value"])
    assert_close(ours.term_tests(1)["statistic"], logistic.term_tests(1)["statistic"])
    (rows,) = ours.frame.map(lambda rows: rows)
    band = logistic.predict(interval="confidence")["estimate", "conf_low", "conf_high"]
    assert_close(probability_band(ours, rows, 1), band.to_numpy().T)


def test_the_reference_changes_no_probability_or_band():
    one, other = (bh.multinom("a ~ y + b", MIXED, reference=x) for x in (None, "caio"))
    assert_close(other.predict_proba().to_numpy(), one.predict_proba().to_numpy())
    (rows,) = one.frame.map(lambda rows: rows)
    for k in range(3):
        assert_close(probability_band(other, rows, k), probability_band(one, rows, k))


def test_nested_models():
    small, large = bh.multinom("a ~ y", MIXED), bh.multinom("a ~ y + b", MIXED, reference="bea")
    figures = bh.anova(small, large).glance()
    assert figures["df"] == 2
    assert_close(figures["statistic"], small.deviance - large.deviance)
    with pytest.raises(bh.BetahatError, match="different rows"):
        bh.anova(small, bh.multinom("a ~ y + gappy", MIXED))


@pytest.mark.parametrize("labels", [[3, 7, 20], [0.5, 1.0, 2.5], ["é", "b", "1"], [False, True]])
def test_labels_keep_their_type(labels):
    rng = np.random.default_rng(0)
    group = np.arange(300) % len(labels)
    data = {"y": [*(labels[k] for k in group), None], "x": [*rng.normal(2 * group), 0.0]}
    fit = bh.multinom("y ~ x", data)
    for x, expected in ([-9, 19], [labels[0], labels[-1]]), ([-9, None], [labels[0], None]):
        found = fit.predict({"x": x}).tolist()
        assert (found, list(map(type, found))) == (expected, list(map(type, expected)))


def test_ill_conditioned_columns_keep_their_digits():
    data = MIXED.with_columns(t=pl.col("z") + 3000)
    raw, shifted = (bh.multinom(f"a ~ {x} + I({x}^2)", data).tidy()[2::3] for x in "tz")
    assert_close(raw["estimate"], shifted["estimate"])
    assert_close(raw["std_error"], shifted["std_error"])


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_the_size_of_the_weights_changes_no_estimate(scale):
    one, other = (bh.multinom("a ~ y + b", MIXED, weights=MIXED["w"] * x) for x in (1, scale))
    assert_close(other.tidy()["estimate"], one.tidy()["estimate"])


def test_many_rows_equal_their_counts():
    rng = np.random.default_rng(1)
    x, g = rng.integers(5, size=150_000), rng.integers(20, size=150_000)
    y = drawn(rng, np.outer(x, [0, 0.3, -0.2]) + rng.normal(size=(20, 3))[g] / 2)
    rows = pl.DataFrame({"x": x, "g": g, "y": y})
    counted = bh.multinom("y ~ x + factor(g)", rows.group_by("x", "g", "y").len(), weights="len")
    for data in (rows, rows.lazy()):
        fit = bh.multinom("y ~ x + factor(g)", data)
        assert_close(fit.tidy()["estimate"], counted.tidy()["estimate"], atol=1e-9)
        assert_close(fit.tidy()["std_error"], counted.tidy()["std_error"])
        assert_close(fit.bic, counted.bic)


@pytest.mark.parametrize("hole", [False, True])
def test_a_head_start_changes_no_answer(hole, monkeypatch):
    rng = np.random.default_rng(2)
    x, g = rng.normal(size=(3_000, 3)), rng.integers(8, size=3_000)
    y = drawn(rng, x @ rng.normal(size=(3, 5)))
    y[hole & (g == 3) & (y == 2)] = 0
    data = {"y": y, "g": g, "u": x[:, 0], "v": x[:, 1], "w": x[:, 2]}
    fit = quietly("y ~ u + v + w + factor(g)", data)
    monkeypatch.setattr("betahat.regression.categorical.head_start._LEAST_ROWS", 10**9)
    newton = quietly("y ~ u + v + w + factor(g)", data)
    assert codes(fit) == ["separation"] * hole
    assert fit.findings == newton.findings
    finite = newton.tidy()["std_error"] < 100
    for name in ("estimate", "std_error"):
        assert_close(fit.tidy().filter(finite)[name], newton.tidy().filter(finite)[name], atol=1e-9)


@pytest.mark.parametrize("size", [1e2, 1e4, 1e7])
def test_a_rare_class_that_fills_a_rare_level(size):
    counts = np.array([[size, size, 2], [2 * size, size, 1], [1, 2, 40]])
    fit = bh.multinom("cbind(p, q, r) ~ g", dict(zip("pqr", counts.T, strict=True), g=list("abc")))
    assert fit.converged
    assert_close(fit.predict_proba().to_numpy(), counts / counts.sum(axis=1, keepdims=True))


def test_aliased_terms_are_named_and_block_only_unknown_predictions():
    data = MIXED.with_columns(twice=2 * pl.col("y"))
    fit, plain = bh.multinom("a ~ y + twice + b", data), bh.multinom("a ~ y + b", data)
    assert "twice is determined exactly by y" in fit.findings[0].message
    assert_close(fit.tidy().drop_nulls()["std_error"], plain.tidy()["std_error"])
    assert fit.term_tests(1)["df"] == [2, 0, 2]
    with pytest.warns(bh.BetahatWarning, match="row 2"):
        assert fit.predict({"y": [9, 9], "twice": [18, 0], "b": "low"}).tolist() == ["bea", None]


def test_separation_names_the_terms_and_classes():
    with pytest.warns(bh.BetahatWarning, match="separation by bill_length_mm"):
        assert not bh.multinom(f"species ~ {MEASUREMENTS}", table("penguins")).converged
    data = MIXED.filter((pl.col("a") != "caio") | (pl.col("b") != "low"))
    with pytest.warns(bh.BetahatWarning, match="separation by b:") as caught:
        bh.multinom("a ~ y + b", data)
    assert "ana from caio, bea from caio. The estimates for blow (caio) are" in str(
        caught[0].message
    )


def is_separated(x, y, count):
    """Whether some coefficients put every row's class at least level, and one strictly ahead."""
    unit = np.eye(count)[:, 1:]
    leads = np.array(
        [np.kron(unit[k] - other, row) for row, k in zip(x, y, strict=True) for other in unit]
    )
    return -linprog(-leads.sum(axis=0), -leads, np.zeros(len(leads)), bounds=(-1, 1)).fun > 1e-6


def separation_trial(seed):
    rng = np.random.default_rng(seed)
    n, width, count = rng.integers(15, 70), rng.integers(1, 4), rng.integers(3, 6)
    x = rng.normal(size=(n, width))
    x = [x, x.round(), (x > 0.5) * 1.0, np.exp(2 * x)][seed % 4]
    y = drawn(rng, x @ rng.normal(size=(width, count)) * rng.choice([0.3, 1, 4]))
    y[:count] = range(count)
    fit = quietly("y ~ .", {"y": y} | {f"x{j}": x[:, j] for j in range(width)})
    expected = is_separated(np.column_stack([np.ones(n), x]), y, count)
    return expected, "separation" in codes(fit), fit.converged


def test_separation_agrees_with_a_linear_programme():
    expected, found, converged = np.transpose([separation_trial(seed) for seed in range(200)])
    assert 40 < expected.sum() < 160
    assert (found == expected).all()
    assert (converged == ~expected).all()


def test_a_class_without_weight_is_left_out():
    fit = bh.multinom("a ~ y", MIXED, weights=floats(MIXED["a"] != "ana"))
    assert fit.classes == ("bea", "caio")
    counts = bh.multinom("cbind(count, none = 0 * k, burst) ~ y", MIXED)
    assert (counts.classes, codes(counts)) == (("count", "burst"), ["empty_class"])
    expected = bh.multinom("a ~ y", MIXED.filter(pl.col("a") != "ana"))
    assert_close(fit.tidy()["std_error"], expected.tidy()["std_error"])


def test_a_small_class_is_noticed():
    assert codes(bh.multinom("g ~ x + z + y", MIXED)) == ["small_class"]


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ x", MIXED, {}, "too many to be classes.*use lm"),
        ("a ~ x", MIXED[:0], {}, "no rows"),
        ("a ~ x", MIXED[:1], {}, "'a' is constant"),
        ("a ~ x", MIXED, {"reference": "Bea"}, "Did you mean 'bea'"),
        ("a ~ x", MIXED, {"reference": ["bea"]}, "must be one of the classes"),
        ("a ~ x", MIXED, {"weights": "x"}, "cannot be negative"),
        ("a ~ x + offset(z)", MIXED, {}, "cannot have the term offset"),
        ("a ~ 0", MIXED, {}, "no terms"),
        ("a ~ 0 + I(0 * x)", MIXED, {}, "Every column"),
        ("a ~ x * y * z", MIXED[:7], {}, "fewer rows than terms"),
        ("g ~ factor(y) * a", MIXED, {}, "limit is 5,000"),
        ("cbind(count, x) ~ z", MIXED, {}, "-1.325 in row 1"),
        ("cbind(count) ~ z", MIXED, {}, "two or more"),
        ("cbind(0 * count, 0 * k) ~ z", MIXED, {}, "No row has any counts"),
        ("a ~ x", {"a": ["p", "q"], "x": [1, np.inf]}, {}, "infinite value in row 2"),
    ],
)
def test_refusals(formula, data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.multinom(formula, data, **options)


def test_the_command_line(tmp_path, capsys):
    data, model = str(REFERENCE / "mixed.csv"), str(tmp_path / "k.bh")
    assert run(["multinom", "k ~ gappy", data, "--reference", "10", "--save", model, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["glance"]["reference"] == "10"
    assert run(["predict", model, data, "--output", str(tmp_path / "out.csv")]) == 0
    predicted = bh.read(tmp_path / "out.csv")
    assert predicted["predicted"].to_list() == bh.load(model).predict(MIXED).tolist()
    assert predicted.columns[-1] == "probability_10"
    assert run(["predict", model, data, "--interval", "confidence"]) == 2
