import numpy as np
import pytest

import betahat as bh
from tests.support import (
    assert_close,
    assert_columns,
    case_name,
    codes,
    fit_case,
    reference,
    shared,
    table,
)

MIXED = table("mixed")


def assert_tests(tidy, expected):
    for name, values in expected.items():
        if name == "p_value":
            assert_close(
                np.log(tidy[name] + 1e-300), np.log(np.array(values, float) + 1e-300), 2e-6
            )
        else:
            assert_close(tidy[name], values, label=name)


@pytest.mark.parametrize("case", reference("anova"), ids=case_name)
def test_terms_against_r(case):
    fit = fit_case(case["call"])
    for kind, expected in case["types"].items():
        tidy = bh.anova(fit, type=int(kind)).tidy()[: len(case["terms"])]
        assert tidy["term"].to_list() == case["terms"]
        # R leaves out a term that is wholly aliased.
        assert_tests(
            tidy, expected | ({"df": [x or 0 for x in expected["df"]]} if "df" in expected else {})
        )


@pytest.mark.parametrize("case", reference("nested"), ids=case_name)
def test_nested_models_against_r(case):
    fits = [fit_case(case["call"] | {"formula": text}) for text in case["call"]["formula"]]
    result = bh.anova(*fits)
    assert_tests(result.tidy()[1:], case["table"])
    assert codes(result) == []


def test_terms_stay_in_the_order_written():
    tidy = bh.anova(bh.lm("mpg ~ wt + factor(am)", shared("mtcars.csv"))).tidy()
    assert tidy["term"].to_list() == ["wt", "factor(am)", "Residuals"]
    assert_close(tidy["sum_sq"][:2], [847.725, 0.002], 0, 5e-4)


def test_type_3_does_not_depend_on_the_reference_level():
    one, other = (
        bh.anova(bh.lm(f"y ~ {a} * b", MIXED), type="III") for a in ("a", "relevel(a, 3)")
    )
    assert_close(one.tidy()["sum_sq"], other.tidy()["sum_sq"], 1e-10)


def test_a_separating_term_still_has_a_likelihood_ratio():
    with pytest.warns(bh.BetahatWarning):
        fit = bh.glm(
            "y ~ x", {"x": [0] * 4 + [1] * 4, "y": [0, 1, 0, 1, 1, 1, 1, 1]}, family="binomial"
        )
    assert_columns(
        bh.anova(fit).tidy(),
        {"statistic": [-12 * np.log(0.75) - 4 * np.log(0.25) + 8 * np.log(0.5)]},
    )


def test_saved_linear_models_can_be_tested(tmp_path):
    fits = [bh.lm(formula, MIXED) for formula in ("y ~ x", "y ~ x * a")]
    for i, fit in enumerate(fits):
        fit.save(tmp_path / f"{i}.bh")
    loaded = [bh.load(tmp_path / f"{i}.bh") for i in range(2)]
    assert bh.anova(*loaded).to_json() == bh.anova(*fits).to_json()
    assert bh.anova(loaded[1], type=2).to_json() == bh.anova(fits[1], type=2).to_json()


def test_rows_dropped_by_hand_are_the_same_rows():
    result = bh.anova(bh.lm("y ~ x", MIXED.drop_nulls("gappy")), bh.lm("y ~ x + gappy", MIXED))
    assert result.glance()["df"] == 1


def test_models_that_are_not_nested_get_no_p_value():
    with pytest.warns(bh.BetahatWarning, match="special case"):
        result = bh.anova(bh.lm("y ~ x", MIXED), bh.lm("y ~ z + a", MIXED))
    assert result.glance()["p_value"] is None


@pytest.mark.parametrize(
    ("others", "message"),
    [
        (lambda: [bh.lm("y ~ x + gappy", MIXED)], "different rows: model 1 uses 160.*uses 146"),
        (
            lambda: [bh.lm("y ~ x + z", MIXED.sample(160, with_replacement=True, seed=1))],
            "different rows",
        ),
        (lambda: [bh.lm("y ~ x + z", MIXED, weights="w")], "different weights"),
        (lambda: [bh.lm("y2 ~ x + z", MIXED)], "same response"),
        (lambda: [bh.lm("y ~ x + z", MIXED, robust=True)], "same kind"),
        (lambda: ["y ~ x + z"], "needs one or more models"),
    ],
)
def test_what_cannot_be_compared_is_refused(others, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.anova(bh.lm("y ~ x", MIXED), *others())


def test_type_3_is_refused_with_an_empty_cell():
    with pytest.raises(bh.BetahatError, match="Use type=2"):
        bh.anova(bh.lm("body_mass_g ~ species * island", table("penguins")), type=3)


def test_robust_tests_keep_their_level_beside_a_strong_term():
    rng, rejected = np.random.default_rng(0), 0
    data = {"g": np.repeat(["a", "b"], 50), "x": np.tile(np.arange(50.0), 2)}
    for _ in range(200):
        fit = bh.lm("y ~ g + x", data | {"y": data["x"] + rng.normal(size=100)}, robust=True)
        rejected += bh.anova(fit).tidy()["p_value"][0] < 0.05
    assert 2 < rejected < 20


def test_robust_tests_refuse_a_change_of_offset():
    with pytest.raises(bh.BetahatError, match="every term and offset"):
        bh.anova(*(bh.lm(f"y ~ x + {z}", MIXED, robust=True) for z in ("offset(2 * z)", "z")))


def test_a_rare_column_counts_against_nesting():
    x, z, w, y = np.random.default_rng(0).normal(size=(4, 50_000))
    data = {"x": x, "z": z, "w": w, "y": y, "rare": np.arange(50_000) == 7}
    with pytest.warns(bh.BetahatWarning, match="special case"):
        bh.anova(bh.lm("y ~ x + rare", data), bh.lm("y ~ x + z + w", data))


def test_a_submodel_with_no_possible_means_has_no_test():
    fit = bh.glm("cost ~ 0 + a + b", MIXED, family="gamma")
    assert bh.anova(fit).tidy()["p_value"].is_null().to_list() == [True, False]
    assert "a" in bh.step(bh.glm("cost ~ 0 + a", MIXED, family="gamma")).formula
