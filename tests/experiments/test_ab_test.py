import json

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
from betahat.data import source
from tests.experiments.users import users
from tests.support import assert_close, case_name, codes, reference, shared, table

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
USERS = users(6_000, lift=0.2)


def analysed(data=USERS, metrics="revenue", **options):
    return bh.ab_test(data, **{"variant": "variant", "control": "a", "metrics": metrics} | options)


def first(result):
    return result.tidy().row(0, named=True)


def counted(x0, n0, x1, n1):
    paid = np.concatenate([np.arange(n0) < x0, np.arange(n1) < x1])
    return bh.ab_test(
        {"arm": np.repeat([0, 1], [n0, n1]), "paid": paid},
        variant="arm",
        control=0,
        metrics="paid",
        split=[n0, n1],
    )


def severities(result):
    return {finding.code: finding.severity for finding in result.findings}


def test_cookie_cats_from_the_command_line(capsys, tmp_path):
    command = [
        "ab-test",
        str(shared("cookie_cats.csv.gz")),
        "--variant",
        "version",
        "--control",
        "gate_30",
    ]
    command += ["--metrics", "retention_1", "retention_7", "sum_gamerounds", "--json"]
    assert run([*command, "--report", str(tmp_path / "test.html")]) == 0
    said = json.loads(capsys.readouterr().out)
    assert [row["decision"] for row in said["tidy"]] == ["not yet known", "worse", "not yet known"]
    week = said["tidy"][1]
    assert_close([week["control"], week["treatment"]], [0.19020134, 0.18200004], 1e-7)
    assert_close([week["p_value"], said["glance"]["split_p_value"]], [0.0015542, 0.00860799], 4e-5)
    assert [x["code"] for x in said["findings"]] == ["split_mismatch", "extreme_values"]
    assert "49854 in row 57703" in said["findings"][1]["message"]
    assert "gate_40 is worse" in (tmp_path / "test.html").read_text().partition("Findings")[0]


def test_polyps_with_the_first_four_counts_missing():
    data = table("polyps.csv").with_columns(
        pl.when(pl.int_range(20) >= 4).then("number").alias("number")
    )
    result = bh.ab_test(
        data, variant="treat", control="placebo", metrics="number", lower_is_better="number"
    )
    assert first(result)["p_value"] == pytest.approx(0.01216646)
    assert (first(result)["decision"], result.glance()["n_dropped"]) == ("better", 4)
    assert "rows_dropped" in codes(result)


@pytest.mark.parametrize("case", reference("online_metrics"), ids=case_name)
def test_it_agrees_with_tea_tasting(case):
    n, share, metric = case["call"].values()
    ours = first(analysed(users(n, 1, 0.1, share), metric, split=[1 - share, share]))
    # Its covariate's slope includes the gap between the arms, and its bootstrap has its own noise.
    slack = 0.1 if "quantile" in metric else 0.02 if "~" in metric else 1e-8
    for name in ("control", "treatment", "estimate", "conf_low", "conf_high"):
        assert ours[name] == pytest.approx(case[name], abs=slack * ours["std_error"]), name
    # Its interval for the lift is by the delta method, which is close to Fieller's.
    for name in ("lift_low", "lift_high"):
        assert ours[name] == pytest.approx(
            case[name], abs=0.03 * (ours["lift_high"] - ours["lift_low"])
        )


@pytest.mark.parametrize("case", reference("online_rates"), ids=lambda case: str(case["counts"]))
def test_rates_have_score_intervals(case):
    ours = first(counted(*case["counts"]))
    assert_close([ours["lift_low"] + 1, ours["lift_high"] + 1], case["ratio"], 1e-5)
    assert_close([ours["conf_low"], ours["conf_high"]], case["diff"], 1e-4)


@pytest.mark.parametrize(
    "counts", [(0, 20, 0, 20), (0, 20, 7, 20), (20, 20, 20, 20), (4, 20, 0, 20)]
)
def test_no_events_still_give_an_interval(counts):
    ours = first(counted(*counts))
    assert -1 < ours["conf_low"] < ours["estimate"] - 0.1 < ours["conf_high"] - 0.2
    assert (ours["p_value"] < 0.05) == (ours["decision"] != "not yet known")


def test_a_split_is_held_against_its_plan():
    data = {"variant": ["a"] * 9_500 + ["b"] * 500, "revenue": np.arange(10_000.0) % 7}
    for plan in ([95, 5], {"b": 0.05, "a": 0.95}):
        assert "split_mismatch" not in codes(analysed(data, split=plan))
    with pytest.warns(bh.BetahatWarning, match="95% / 5%"):
        assert "Do not act" in analysed(data, split=[50, 50])._page().lead


def events(data, seed=0):
    rows = data[
        np.random.default_rng(seed).permutation(np.arange(data.height).repeat(data["sessions"]))
    ]
    return rows.with_columns(pl.col("revenue") / pl.col("sessions"), bought=pl.col("orders") > 0)


@pytest.mark.parametrize("kind", ["numbers", "text", "pandas", "lazy"])
def test_events_are_rolled_up_to_their_units(kind):
    rows = (
        events(USERS)
        if kind == "numbers"
        else events(USERS).with_columns(pl.format("u{}", "user_id").alias("user_id"))
    )
    rows = rows.to_pandas() if kind == "pandas" else rows.lazy() if kind == "lazy" else rows
    rolled = [
        "revenue",
        "bought",
        "count()",
        "max(orders) / count()",
        "revenue ~ before",
        "mean(revenue)",
    ]
    plain = [
        "revenue",
        "orders > 0",
        "sessions",
        "orders / sessions",
        "revenue ~ before",
        "I(revenue / sessions)",
    ]
    ours, theirs = (
        analysed(rows, rolled, unit="user_id", segments="country"),
        analysed(USERS, plain, segments="country"),
    )
    for name in ("estimate", "conf_low", "lift_high"):
        assert_close(ours.tidy()[name], theirs.tidy()[name])
        assert_close(ours.segments()[name], theirs.segments()[name])
    assert severities(analysed(rows))["repeated_units"] == "invalid"


def test_a_unit_in_two_variants_is_found_with_or_without_the_option():
    twice = pl.concat([USERS, USERS[:30].with_columns(variant=pl.lit("b"))])
    crossed = USERS[:30].filter(variant="a").height
    result = analysed(twice, unit="user_id")
    assert (result.glance()["n_dropped"], severities(result)["unit_in_two_variants"]) == (
        crossed,
        "caution",
    )
    assert {"repeated_units", "unit_in_two_variants"} <= set(codes(analysed(twice)))
    shops = USERS.drop("user_id").with_columns(shop_id=pl.int_range(pl.len()) % 50)
    assert not codes(analysed(shops))


def test_repeats_are_found_among_millions_of_rows():
    ids = np.random.default_rng(0).integers(10**12, size=400_000).repeat(3)
    result = analysed({"uid": ids, "variant": ids % 2, "revenue": ids % 11}, control=0)
    [message] = (x.message for x in result.findings if x.code == "repeated_units")
    assert int(message.split()[1].replace(",", "")) == pytest.approx(400_000, rel=0.02)


def test_simpsons_paradox_cannot_reverse_the_result():
    # The treatment is better on both days, but got most of its traffic on the bad one.
    cells = [("2025-04-04", "a", 99_000, 2_000), ("2025-04-04", "b", 1_000, 23)]
    cells += [("2025-04-05", "a", 50_000, 500), ("2025-04-05", "b", 50_000, 650)]
    frames = (
        pl.DataFrame({"date": day, "variant": arm, "paid": np.arange(n) < x})
        for day, arm, n, x in cells
    )
    data = pl.concat(frames)
    assert first(analysed(data, "paid"))["decision"] == "worse"
    result = analysed(data, "paid", time="date")
    assert (first(result)["decision"], codes(result)) == ("better", ["split_changes"])
    assert result.over_time()["period"].to_list() == ["2025-04-04", "2025-04-05"]


def test_a_fading_effect_is_found_among_cohorts_and_within_units():
    boost = ((pl.col("variant") == "b") & (pl.col("day") < 3)) * 4
    assert "fade" in str(analysed(USERS.with_columns(pl.col("revenue") + boost), time="day"))
    daily = users(600).drop("day").join(pl.DataFrame({"day": range(10)}), how="cross")
    noise = np.random.default_rng(0).poisson(5, daily.height)
    for change, found in (boost, True), ((pl.col("variant") == "b") * 2, False):
        result = analysed(
            daily.with_columns(revenue=change + pl.Series(noise)), unit="user_id", time="day"
        )
        assert ("novelty" in codes(result)) == found


def test_segments_that_differ_are_named():
    data = USERS.with_columns(
        pl.col("revenue") + 5 * ((pl.col("variant") == "b") & (pl.col("country") == "vn"))
    )
    result = analysed(data, segments="country")
    assert "segments_differ" in codes(result)
    own = first(analysed(data.filter(country="es"), level=1 - 0.05 / 3))
    assert result.segments().filter(level="es")["conf_low"][0] == pytest.approx(own["conf_low"])


def test_stray_and_missing_times_do_not_bring_the_bias_back():
    rng = np.random.default_rng(0)
    day = rng.integers(14, size=20_000)
    data = {"variant": np.where(rng.random(20_000) < 0.1 + 0.03 * day, "b", "a")}
    data |= {"revenue": rng.normal(10, 2, 20_000) + 0.1 * day}
    dates = np.datetime64("2025-04-01") + day
    dates[0], dates[6_000:] = np.datetime64("1970-01-01"), np.datetime64("NaT", "D")
    for times in (dates, 1_743_465_600 + 86_400 * day + rng.integers(86_400, size=20_000)):
        result = analysed(data | {"t": times}, time="t")
        assert first(result)["decision"] == "not yet known"
        assert ("missing_times" in codes(result)) == (times is dates)
        assert result.over_time()["period"][-1] == "2025-04-14"


def test_a_ratio_stays_one_however_it_is_written():
    written = ["orders / sessions * 100", "(100 * orders / sessions)", "orders / sessions / 0.01"]
    found = analysed(metrics=["orders / sessions", *written, "sessions - orders"]).tidy()
    assert_close(found["estimate"][1:4], [100 * found["estimate"][0]] * 3)
    assert found["kind"].to_list() == ["ratio"] * 4 + ["mean"]


def test_roll_ups_can_be_capped_and_a_ratio_counts_every_yes():
    rows = events(USERS).with_columns(pl.col("bought").replace_strict({True: "Sí", False: "No"}))
    ours = analysed(rows, ["pmin(sum(revenue), 20)", "bought / count()"], unit="user_id").tidy()
    theirs = analysed(USERS, ["pmin(revenue, 20)", "sessions * (orders > 0) / sessions"]).tidy()
    assert_close(ours["estimate"], theirs["estimate"])
    blank = rows.with_columns(pl.when(pl.col("user_id") > 50).then("revenue").alias("revenue"))
    assert "blanks_as_zero" in codes(analysed(blank, unit="user_id"))
    assert not codes(analysed(USERS.rename({"country": "device"})))


def test_bots_in_a_denominator_and_one_huge_purchase_among_few_are_found():
    bots = USERS.with_columns(pl.col("sessions") + 20_000 * (pl.col("user_id") < 3))
    assert "denominator" in str(analysed(bots, "orders / sessions"))
    revenue = np.where(np.arange(200_000) % 999, 0, 20.0)
    revenue[7] = 100_000
    assert "extreme_values" in codes(
        analysed({"variant": ["a", "b"] * 100_000, "revenue": revenue})
    )


def test_a_factorial_test_has_the_effects_of_a_regression():
    data = USERS.with_columns(
        pl.col("revenue") + 3 * ((pl.col("variant") == "b") & (pl.col("country") == "vn"))
    )
    found = analysed(
        data, variant=["variant", "country"], control={"variant": "a", "country": "br"}
    ).tidy()
    fit = bh.lm("revenue ~ variant * country", data, robust="HC2").tidy()
    assert found["variant"][-1] == "variant = b × country = vn"
    assert_close(found["estimate"][-2:], fit["estimate"][-2:])
    assert_close(found["std_error"][-2:], fit["std_error"][-2:])
    assert found["estimate"][0] == pytest.approx(
        fit["estimate"][1] + fit["estimate"][-2:].sum() / 3
    )
    assert found["decision"][-1] == "interaction"


def test_several_arms_are_corrected_as_dunnett_would():
    from scipy.stats import dunnett

    rng = np.random.default_rng(0)
    arms = [
        rng.normal(mean, 1, size)
        for mean, size in ((0, 9_000), (0.04, 3_000), (0.01, 5_000), (0.05, 2_000))
    ]
    data = {
        "variant": np.repeat([*"abcd"], [x.size for x in arms]),
        "revenue": np.concatenate(arms),
    }
    found, theirs = analysed(data).tidy(), dunnett(*arms[1:], control=arms[0], rng=rng)
    assert_close(found["adjusted_p_value"], theirs.pvalue, 0.1)
    assert_close(found["conf_high"], theirs.confidence_interval().high, 0.02)
    assert (analysed(data, correction="none").tidy()["conf_high"] < found["conf_high"]).all()


@pytest.mark.parametrize(
    ("change", "metric", "code"),
    [
        (
            {"before": pl.col("before") + 2 * (pl.col("variant") == "b")},
            "revenue ~ before",
            "covariate_differs",
        ),
        (
            {"revenue": pl.when((pl.col("variant") == "a") | (pl.col("day") > 0)).then("revenue")},
            "revenue",
            "uneven_missing",
        ),
        (
            {"revenue": pl.col("revenue") + 5_000 * (pl.col("user_id") % 300 == 0)},
            "revenue",
            "extreme_values",
        ),
        ({}, "user_id %% 997 == 0", "low_power"),
        ({"revenue": 0.1}, "revenue", "no_interval"),
        ({}, "quantile(before, 0.9999)", "no_interval"),
    ],
)
def test_pitfalls_are_found_unasked(change, metric, code, tmp_path):
    result = analysed(USERS.with_columns(**change), metric)
    assert code in codes(result)
    assert "nan" not in str(result)
    result.report(tmp_path / "report.html")


def test_blocks_units_and_gaps_in_a_covariate_change_nothing(monkeypatch):
    data = USERS.with_columns(pl.when(pl.col("day") > 0).then("before").alias("before")).sort(
        "variant"
    )
    metrics = ["revenue ~ before", "orders / sessions", "orders > 0", "median(before)"]
    whole = analysed(data, metrics, time="day").tidy()
    monkeypatch.setattr(source, "LARGEST_BLOCK", 700)
    assert_close(analysed(data, metrics, time="day").tidy()["conf_low"], whole["conf_low"], 1e-9)
    moved = data.with_columns(pl.col("revenue") + 1e9, pl.col("before") * 1e-30)
    assert first(analysed(moved, metrics[0]))["p_value"] == pytest.approx(
        whole["p_value"][0], rel=1e-4
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": None}, "control must name one of the variants"),
        ({"control": "A"}, "Did you mean 'a'"),
        ({"variant": "user_id"}, "from 2 to 64 variants"),
        ({"metrics": "revenu"}, "Did you mean 'revenue'"),
        ({"metrics": "1 - orders / sessions"}, "ratio of totals or a mean of ratios"),
        ({"metrics": "revenue ~ ."}, "must name its covariates"),
        ({"metrics": []}, "from 1 to 200"),
        ({"metrics": "country"}, "numbers are needed"),
        ({"metrics": "log(revenue)"}, "no logarithm"),
        ({"metrics": "sum(revenue)"}, "needs the option unit"),
        ({"metrics": "quantile(revenue, 90)"}, r"quantile\(x, 0.9\)"),
        ({"split": [1, 2, 3]}, "a share above 0 for each"),
        ({"time": "country"}, "dates or numbers"),
        ({"unit": "country"}, "not what was randomised"),
        ({"segments": "before"}, "Group them"),
        ({"lower_is_better": "orders"}, "lower_is_better must be one of"),
        ({"data": USERS[:0]}, "no rows"),
        ({"data": USERS.filter(variant="a")}, "from 2 to 64 variants"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        analysed(**options)


def test_an_aa_test_finds_one_effect_in_twenty_and_notices_harmful_skew(capsys):
    result = bh.aa_test(
        USERS,
        variant="variant",
        control="a",
        metrics=["revenue ~ before", "orders / sessions", "orders > 0"],
        splits=2_000,
    )
    assert result.tidy()["estimate"].is_between(0.035, 0.065).all()
    assert (codes(result), result.glance()["n"]) == ([], USERS.filter(variant="a").height)
    assert result.p_values().to_numpy().mean() == pytest.approx(0.5, abs=0.02)
    skewed = {"spend": np.random.default_rng(0).lognormal(0, 2, 1_000)}
    assert bh.aa_test(skewed, metrics="spend", share=0.03).glance()["false_positive_rate"] < 0.06
    # With one refund, nothing but its shape says that the metric is skewed.
    skewed["spend"][0] = -60
    assert codes(bh.aa_test(skewed, metrics="spend", share=0.03)) == ["too_many_false_positives"]
    assert "repeated_units" in codes(bh.aa_test(events(USERS), metrics="revenue", splits=20))
    assert run(["aa-test", "example:penguins", "--metrics", "body_mass_g", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["glance"]["n_dropped"] == 2
