import numpy as np
import pytest

import betahat as bh
from betahat.formula.frame import ModelFrame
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
OPTIONS = ("scope", "keep", "direction", "criterion")


def as_set(label):
    return frozenset(label.split(":"))


def terms(fit):
    return [term.label for term in fit.design.terms]


@pytest.mark.parametrize("case", reference("step"), ids=case_name)
def test_against_r(case):
    call = dict(case["call"])
    options = {name: call.pop(name) for name in OPTIONS if name in call}
    chosen = bh.step(fit_case(call), **options)
    moves = [
        ({"add": "+", "drop": "-"}[x], as_set(term))
        for x, term in chosen.path()[1:]["action", "term"].rows()
    ]
    assert moves == [(move[0], as_set(move[2:])) for move in case["moves"]]
    assert set(map(as_set, terms(chosen))) == set(map(as_set, case["terms"]))
    assert_close(chosen.aic, case["aic"])
    ours = {as_set(name): value for name, value in chosen.coefficients.items()}
    # stepAIC's last fit stops at R's looser tolerance.
    assert_close(
        [ours[as_set(name)] for name in case["names"]],
        case["estimate"],
        1e-6,
        1e-5 * ("family" in call),
    )


def test_biomass():
    chosen = bh.step(bh.lm("BIO ~ . - Obs - Loc - Type", shared("biomasa.txt")))
    assert terms(chosen) == ["PH", "K", "CA", "MG", "ZN", "CU", "NH4"]
    assert_close([chosen.aic, chosen.path()["aic"][-1]], [659.28452] * 2)
    assert "ignore the selection" in " ".join(str(chosen).split())


@pytest.mark.parametrize("options", [{}, {"weights": "w0", "cluster": "g", "standardize": True}])
@pytest.mark.parametrize("method", [bh.lm, bh.glm])
def test_the_result_is_the_chosen_model_on_fixed_rows(method, options):
    chosen = bh.step(method("y ~ x * a + z + k + gappy + h", MIXED, **options))
    assert not {"gappy", "h"} & set(terms(chosen))
    direct = method(chosen.formula, MIXED.drop_nulls(["gappy", "h"]), **options)
    assert_columns(chosen.tidy(), direct.tidy().drop("term").to_dict(), 1e-9)
    assert_columns(
        chosen.check().tidy(), direct.check().tidy()["statistic", "p_value"].to_dict(), 1e-8
    )
    assert not np.isnan(chosen.predict(MIXED.drop("gappy", "h"))).any()


def test_a_linear_search_never_reads_the_rows(monkeypatch):
    fit = bh.lm("y ~ x * a + z + k + g", MIXED)
    monkeypatch.setattr(ModelFrame, "fold", pytest.fail)
    assert "g" not in terms(bh.step(fit))


def test_rows_that_the_scope_lacks_are_left_out_throughout():
    chosen = bh.step(
        bh.glm("b ~ y", MIXED, family="binomial", positive="high"), scope="y + x + gappy"
    )
    assert (chosen.n, chosen.glance()["event"]) == (146, "b = high")
    assert "scope_rows_dropped" in codes(chosen)


def test_an_interaction_brings_its_main_effects():
    data = MIXED.with_columns(y=(MIXED["x"] + 3) * MIXED["MCP.1"] * 9 + MIXED["y2"])
    assert set(terms(bh.step(bh.lm("y ~ 1", data), keep="x:MCP.1"))) == {"x", "MCP.1", "x:MCP.1"}
    assert bh.step(bh.lm("y ~ 1", data), scope="x:MCP.1").path()["term"][-1] == "x:MCP.1"


def test_ways_to_give_the_scope():
    data, start = MIXED["y", "x", "z", "k", "a"], "y ~ k"
    scopes = [
        "y ~ .",
        "x + z + a",
        ["x", "z", "a"],
        {"upper": "~ . + x + z + a"},
        ("1", "x + z + a"),
    ]
    assert {frozenset(terms(bh.step(bh.lm(start, data), scope=x))) for x in scopes} == {
        frozenset("xza")
    }
    forward = bh.step(bh.lm("y ~ .", data), direction="forward", keep=["k"])
    assert (terms(forward)[0], set(forward.path()["action"])) == ("k", {"start", "add"})


def test_more_candidates_than_rows():
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.normal(size=25) for j in range(60)}
    data["y"] = 5 * data["x50"] - 3 * data["x7"] + rng.normal(size=25)
    chosen = bh.step(bh.lm("y ~ 1", data), scope="y ~ .", direction="forward", criterion="bic")
    assert terms(chosen)[:2] == ["x50", "x7"]
    assert chosen.df_residual > 0


@pytest.mark.parametrize("seed", range(12))
def test_no_single_move_improves_the_result(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(3, (7, 90)) + rng.normal(size=90)
    y = x.T @ rng.choice([0, 0.3, 1], 7) + rng.logistic(size=90) > 0
    data, names = {"y": y, **{f"x{j}": x[j] for j in range(7)}}, {f"x{j}" for j in range(7)}
    family = ["binomial", "poisson", "gaussian"][seed % 3]
    chosen = bh.step(bh.glm("y ~ .", data, family=family))
    for name in names:
        formula = " + ".join(["y ~ 1", *(set(terms(chosen)) ^ {name})])
        assert bh.glm(formula, data, family=family).aic > chosen.aic - 1e-6


@pytest.mark.parametrize(
    ("fit", "options", "message"),
    [
        (lambda: bh.glm("burst ~ x", MIXED, family="quasipoisson"), {}, "no AIC"),
        (lambda: bh.lm("y ~ 1", MIXED), {}, "no terms to drop"),
        (lambda: bh.lm("y ~ x", MIXED), {"direction": "up"}, "direction must be one of"),
        (lambda: bh.lm("y ~ x", MIXED), {"scope": "x + zz"}, "no column 'zz'"),
        (lambda: bh.lm("y ~ x", MIXED), {"scope": {"top": "z"}}, "'lower' and 'upper'"),
        (lambda: bh.lm("y ~ x", MIXED), {"keep": "y"}, "has the response"),
        (lambda: bh.lm("cbind(y, y2) ~ x", MIXED), {}, "one response"),
    ],
)
def test_bad_input_names_its_cause(fit, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.step(fit(), **options)
