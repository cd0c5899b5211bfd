import tracemalloc

import numpy as np
import pytest

import betahat as bh
from betahat.experiments.classical import pairwise
from betahat.experiments.classical.ranks import contest, rank_sum_chances
from tests.experiments.classical_support import MIXED, assert_command, assert_glance, called, said
from tests.support import assert_close, case_name, codes, reference

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "tenths": lambda rng, n: rng.normal(size=n).round(1),
    "two values": lambda rng, n: rng.integers(2, size=n) * 0.3,
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.3),
    "any scale": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-30, 30, n),
    "constant": lambda rng, n: np.full(n, 0.1),
}


@pytest.mark.parametrize("case", reference("classical_ranks"), ids=case_name)
def test_against_r(case):
    test, expected = called(bh.mann_whitney, case["call"]), dict(case["glance"])
    assert_glance(test, {name: expected.pop(name) for name in ("statistic", "p_value")})
    # R finds its limits by a search, which stops near zero and not on it.
    assert_glance(test, expected, atol=1e-9)
    assert test.exact == case["exact"]


@pytest.mark.parametrize("shape", SHAPES)
def test_order_statistics_against_the_whole_table(shape, monkeypatch):
    for name, size in {"_LISTED": 50, "_PIECE": 64, "_BATCH": 256, "_THINNED": 150}.items():
        monkeypatch.setattr(pairwise, name, size)
    rng = np.random.default_rng(0)
    for m, n in [(300, 200), (2, 900), (40, 41), (1500, 1400)]:
        x, y = (np.sort(SHAPES[shape](rng, size)) for size in (m, n))
        for every, find in [
            (np.subtract.outer(x, y).ravel(), lambda r, x=x, y=y: pairwise.differences_at(x, y, r)),
            (np.add.outer(y, y)[np.triu_indices(n)] / 2, lambda r, y=y: pairwise.averages_at(y, r)),
        ]:
            every.sort()
            step = int(np.diff(every).argmax())
            ranks = [0, every.size - 1, step, step + 1, *rng.integers(every.size, size=5).tolist()]
            assert_close(find(ranks), every[ranks], 1e-12, 1e-15)


def test_ten_billion_pairs_need_little_memory():
    x, y = np.random.default_rng(0).normal([[1], [0]], size=(2, 100_000))
    tracemalloc.start()
    test = bh.mann_whitney(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    at = [bh.mann_whitney(x, y, mu=mu, shift=False).p_value for mu in test.shift]
    assert_close(at, [1, 0.05, 0.05], 1e-4)


def test_wins_and_their_variance_against_every_pair():
    rng = np.random.default_rng(0)
    x, y = np.sort(rng.integers(2, 12, 40) * 1.0), np.sort(rng.integers(9, size=25) * 1.0)
    scores = (np.sign(np.subtract.outer(x, y)) + 1) / 2
    variance = scores.mean(1).var(ddof=1) / 40 + scores.mean(0).var(ddof=1) / 25
    assert_close([contest(x, y).wins, contest(x, y).variance], [scores.sum(), variance])


def test_the_exact_distribution_keeps_its_digits():
    assert_close(rank_sum_chances(49, 49)[-1], 0.5, 1e-11)
    assert_close(rank_sum_chances(81, 75)[-1], 0.5, 1e-14)


@pytest.mark.parametrize(("sizes", "sd", "gap"), [((10, 30), 2, 1), ((15, 15), 1, 2)])
def test_the_interval_of_superiority_covers(sizes, sd, gap):
    from scipy.special import ndtr

    rng, truth, hits = np.random.default_rng(0), ndtr(gap / np.hypot(sd, 1)), 0
    for _ in range(800):
        x, y = rng.normal(gap, sd, sizes[0]), rng.normal(size=sizes[1])
        _, low, high = bh.mann_whitney(x, y, shift=False).chance
        hits += low < truth < high
    assert 0.93 < hits / 800 < 0.985


def test_findings_and_words():
    apart = bh.mann_whitney([1, 2, 3], [4, 5, 7])
    assert (codes(apart), apart.chance[:2]) == (["too_few_values"], (0, 0))
    assert apart.chance[2] > 0.5
    assert "3 lower for x than for y" in said(apart)
    assert codes(bh.mann_whitney([1, 2, 2, 5, 6], [2, 3, 7, 8, 9], exact=True)) == ["ties"]
    assert codes(bh.mann_whitney([0] * 90 + [1] * 10, [0] * 80 + [1] * 20)) == ["coarse_values"]
    zeros = bh.mann_whitney([0] * 10 + [*range(-5, 0), *range(1, 26)])
    assert (codes(zeros), zeros.superiority) == (["zero_differences"], 0.75)
    assert "Hodges" not in said(bh.mann_whitney([1, 2, 3], [4, 5, 7], conf_int=False))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("y ~ a", MIXED), {}, "compares two groups"),
        (([2, 2], [2, 2, 2]), {}, "nothing to rank"),
        (([1, 2], [1, 2]), {"paired": True}, "nothing to rank"),
        (([1, 2], [3, 4]), {"exact": "yes"}, "True or False"),
        ((np.arange(900), np.arange(900) + 0.5), {"exact": True}, "too slow"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.mann_whitney(*arguments, **options)


def test_command(capsys):
    test = bh.mann_whitney("y ~ y2", MIXED, paired=True, correct=False)
    assert_command("mann-whitney 'y ~ y2' mixed --paired --no-correct", test, capsys)
