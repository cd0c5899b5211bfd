import numpy as np
import pytest
from scipy import stats

import betahat as bh
from betahat.explore.sparse_tables import fisher_p
from tests.support import assert_close, codes, table


def of_counts(counts, **options):
    a, b = np.indices(np.shape(counts)).reshape(2, -1)
    return bh.chisq_test("a ~ b", {"a": a, "b": b, "n": np.ravel(counts)}, weights="n", **options)


def test_fisher_against_scipy():
    tables = [*np.random.default_rng(0).integers(1, 9, (60, 2, 2)), [[0, 9], [10**7, 10**6]]]
    ours = [fisher_p(np.array(counts)) for counts in tables]
    assert_close(ours, [stats.fisher_exact(counts).pvalue for counts in tables])


@pytest.mark.parametrize("common", [3, 300], ids=["shuffled", "cell by cell"])
def test_the_monte_carlo_p_value_is_the_exact_one(common):
    counts = np.array([[2, 0, 1], [common, 2 * common, common]])
    test = of_counts(counts)
    margins = counts.sum(axis=0)
    rows = [x for x in np.ndindex(4, 4, 4) if sum(x) == 3]
    sizes = [stats.chi2_contingency([x, margins - x]).statistic for x in rows]
    chances = stats.multivariate_hypergeom.pmf(rows, margins, 3)
    exact = chances[np.array(sizes) >= test.statistic - 1e-9].sum()
    assert test.exact_p_value == pytest.approx(exact, abs=0.015)
    assert test.exact_p_value == of_counts(counts).exact_p_value
    assert test.exact_p_value != of_counts(counts, seed=1).exact_p_value
    assert codes(test) == ["small_expected_counts"]


def test_cramers_v_ignores_the_correction_and_yates_never_overshoots():
    assert of_counts([[20, 0], [0, 20]]).cramers_v == pytest.approx(1)
    assert of_counts([[10, 10], [10, 11]]).statistic == 0


def test_a_level_with_no_cases_is_left_out():
    test = of_counts([[20, 0, 10], [10, 0, 20]])
    assert (test.levels[1], test.df, test.n) == (("0", "2"), 1, 60)


def test_a_large_table_prints_its_farthest_cells():
    assert "farthest from independence" in str(of_counts(np.full((3, 30), 9)))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("a ~ b + h", {}, "one factor on each side"),
        ("a ~ 1", {}, "one factor on each side"),
        ("a ~ I(z > 0)", {}, "two levels"),
        ("a ~ b", {"weights": "w"}, "1.18 in row 1"),
        ("a ~ b", {"weights": "-k"}, "negative"),
        ("a ~ b", {"correct": "no"}, "True or False"),
        ("a ~ b", {"seed": -1}, "whole number"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.chisq_test(formula, table("mixed"), **options)


def test_identifiers_are_refused():
    with pytest.raises(bh.BetahatError, match="Group the levels"):
        bh.chisq_test("a ~ b", {"a": range(600), "b": range(600)})
