import betahat as bh

EXAMPLES = {
    "adaboost_two": lambda d: bh.adaboost("b ~ x + y + g + gappy", d, rounds=12, weights="w"),
    "adaboost_several": lambda d: bh.adaboost(
        "a ~ x + y + h + ordered(k)", d, rounds=6, max_depth=2, holdout=0.25
    ),
    "boost_numbers": lambda d: bh.boost("y ~ x + a + gappy", d, rounds=8, leaves=4, holdout=0.25),
    "boost_counts": lambda d: bh.boost("count ~ x + g", d, rounds=5, leaves=3, loss="poisson"),
    "boost_several": lambda d: bh.boost("a ~ x + y + h", d, rounds=4, max_depth=2, weights="w"),
}
