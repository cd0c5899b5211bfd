import numpy as np
import pytest
from scipy import special

import betahat as bh
from tests.experiments.classical_support import MIXED, assert_command, assert_glance, said
from tests.support import assert_close, case_name, codes, reference, table

RUNS = 40_000


@pytest.mark.parametrize("case", reference("power"), ids=case_name)
def test_against_r(case):
    assert_glance(bh.power(**case["call"]), case["glance"])


def test_ten_to_twelve_per_cent():
    plan = bh.power(p1=0.10, p2=0.12, power=0.8, daily=500)
    assert (round(plan.n_exact, 2), plan.n, plan.total) == (3840.85, 3841, 7682)
    assert (plan.days, plan.weeks) == (16, 3)
    assert "3840.85 3841" in said(plan)
    assert bh.power(0.1, lift=0.2).n == bh.power(0.1, effect=0.02).n == 3841
    assert bh.power(0.1, 0.12, n=3841).power > 0.8 > bh.power(0.1, 0.12, n=3840).power


@pytest.mark.parametrize(
    "design",
    [
        {"baseline": 0.03, "split": [9, 1]},
        {"baseline": 0.9, "arms": 4, "alternative": "less", "correlation": 0.4},
        {"baseline": 1e-6, "method": "arcsine", "alpha": 1e-6},
        {"baseline": -50, "sd": 1e3, "split": {"old": 1, "new": 2, "newer": 3}},
        {"baseline": 0.2, "design": "one-sample"},
    ],
)
def test_the_three_questions_agree(design):
    lift = -0.1 if design.get("alternative") else 0.1
    plan = bh.power(lift=lift, power=0.9, **design)
    total = plan.tidy()["n_exact"].sum()
    assert bh.power(lift=lift, total=total, **design).power == pytest.approx(0.9, 1e-9)
    assert bh.power(days=10, daily=total / 10, power=0.9, **design).lift == pytest.approx(lift)
    assert eval(plan.call).to_json() == plan.to_json()


@pytest.mark.parametrize("split", [[1, 1], [9, 1], [1, 4], [1, 1, 1, 1], [1, 3, 2]])
def test_rates_by_simulation(split):
    plan, rng = bh.power(0.1, 0.12, split=split), np.random.default_rng(0)
    n, reach = np.array(plan.sizes), -special.ndtri(plan.glance()["alpha_each"] / 2)

    def statistics(treated):
        x = rng.binomial(n, [0.1] + [treated] * (n.size - 1), (RUNS, n.size))
        pooled = (x[:, :1] + x[:, 1:]) / (n[0] + n[1:])
        error = np.sqrt(pooled * (1 - pooled) * (1 / n[0] + 1 / n[1:]))
        return (x[:, 1:] / n[1:] - x[:, :1] / n[0]) / error

    assert (statistics(0.12) > reach).mean(axis=0).min() == pytest.approx(0.8, abs=0.01)
    assert (abs(statistics(0.1)) > reach).any(axis=1).mean() == pytest.approx(0.05, abs=0.004)


def test_a_covariate_by_simulation():
    plan, rng = bh.power(effect=0.5, sd=2, correlation=0.7), np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 2, 4000, plan.n))
    y = 2 * (0.7 * x + np.sqrt(0.51) * noise) + np.array([0, 0.5])[:, None, None]
    centred = x - x.mean(axis=2, keepdims=True)
    y -= x * ((centred * y).sum(axis=(0, 2)) / (centred**2).sum(axis=(0, 2)))[:, None]
    t = np.diff(y.mean(axis=2), axis=0) / np.sqrt(y.var(axis=2, ddof=1).sum(axis=0) / plan.n)
    assert (t > special.stdtrit(2 * plan.n - 3, 0.975)).mean() == pytest.approx(0.8, abs=0.02)


def test_figures_from_earlier_data():
    rows = table("mixed").drop_nulls("gappy")
    y, r = rows["y"], np.corrcoef(rows["y"], rows["gappy"])[0, 1]
    plan = bh.power(data=MIXED, metric="y ~ gappy", lift=0.1)
    assert_close(plan.n_exact, bh.power(y.mean(), sd=y.std(), correlation=r, lift=0.1).n_exact)
    assert (plan.n_dropped, codes(plan)) == (160 - rows.height, ["rows_dropped"])
    rate = bh.power(data=rows, metric="b == 'high'", n=500)
    assert_close(rate.effect, bh.power((rows["b"] == "high").mean(), n=500).effect)


def test_curves():
    plan = bh.power(0.1, 0.12, alternative="greater")
    assert plan.curve()["power"].is_sorted()
    grid = plan.curve(n=[1000, 5000], effect=[0.01, -0.01])
    assert grid["power"][1] == bh.power(0.1, effect=0.01, n=5000, alternative="greater").power
    assert grid["power"][3] < 0.01
    with pytest.raises(bh.BetahatError, match="outside 0 to 1"):
        plan.curve(effect=0.95)


def test_findings():
    assert codes(bh.power(0.1, 0.12, n=500)) == ["low_power"]
    assert codes(bh.power(0.01, 0.3)) == ["few_events"]
    assert codes(bh.power(effect=2, split=[5, 1], daily=100)) == ["small_group", "under_a_week"]
    assert (bh.power(effect=50).n, codes(bh.power(effect=50))) == (2, ["fewest_units"])
    assert "a fall from 99%" in said(bh.power(0.99, n=200))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"effect": 1, "n": 9, "power": 0.8}, "exactly one"),
        ({"baseline": 10, "treatment": 12}, "Write 10% as 0.1"),
        ({"baseline": 0.1, "effect": 2}, "outside 0 to 1"),
        ({"baseline": 0.1, "treatment": 0.1}, "effect of 0"),
        ({"baseline": 0.1, "effect": 0.1, "lift": 0.1}, "only one"),
        ({"baseline": 0.5, "n": 2}, "no possible effect"),
        ({"lift": 0.1, "sd": 1}, "need the option baseline"),
        ({"n": 3, "sd": 1e300}, "too extreme"),
        ({"effect": 1e-9}, "more than"),
        ({"effect": float("nan")}, "finite"),
        ({"effect": 1, "power": 80}, "between 0 and 1"),
        ({"effect": 1, "power": 0.01}, "above alpha"),
        ({"effect": 1, "alpha": 0.95}, "false alarm"),
        ({"effect": 1, "alternative": "less"}, "other way"),
        ({"effect": 1, "n": 1}, "from 2"),
        ({"effect": 1, "days": 7}, "daily"),
        ({"effect": 1, "split": 0.5}, "list"),
        ({"effect": 1, "split": [1, 0]}, "above 0"),
        ({"effect": 1, "split": [1, 2], "arms": 3}, "each of the 3"),
        ({"effect": 1, "correlation": 1}, "between -1 and 1"),
        ({"effect": 1, "design": "paired", "arms": 3}, "one group"),
        ({"lift": 0.1, "data": {"y": [1, 1]}, "metric": "y"}, "spread"),
        ({"lift": 0.1, "data": MIXED, "metric": "a"}, "text"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.power(**options)


def test_commands(capsys):
    plan = bh.power(0.1, lift=-0.2, split=[9, 1], daily=800)
    assert_command("power --baseline 0.1 --lift -0.2 --split 9,1 --daily 800", plan, capsys)
    measured = bh.power(data=MIXED, metric="y", n=50, arms=3)
    assert_command("power --data mixed --metric y --n 50 --arms 3", measured, capsys)


def test_the_group_called_control_is_the_control_wherever_it_stands():
    splits = {"new": 10, "Control": 90}, [90, 10]
    named, listed = (bh.power(baseline=0.1, lift=0.5, split=split) for split in splits)
    assert named.glance() == listed.glance()
