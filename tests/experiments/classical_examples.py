"""The classical tests and the plans that join the contract suite."""

import betahat as bh

EXAMPLES = {
    "t_test": lambda d: bh.t_test("gappy ~ b", d),
    "t_test_paired": lambda d: bh.t_test("Pair(y, y2) ~ 1", d, mu=1, alternative="greater"),
    "mean_ci": lambda d: bh.mean_ci("cost ~ a", d, level=0.9),
    "prop_test": lambda d: bh.prop_test("event ~ b", d, correct=False, positive=0),
    "binom_test": lambda d: bh.binom_test("flag", d, 0.3),
    "mann_whitney": lambda d: bh.mann_whitney("count ~ flag", d),
    "power": lambda d: bh.power(data=d, metric="y ~ gappy", lift=0.1, split=[2, 1, 1], daily=90),
}
