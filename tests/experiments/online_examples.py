import betahat as bh

METRICS = {"y": "y ~ z", "rate": "event", "ratio": "successes / trials", "middle": "median(cost)"}
EXAMPLES = {
    "ab_test": lambda d: bh.ab_test(
        d, variant="b", control="low", metrics=METRICS, segments="flag"
    ),
    "ab_test_time": lambda d: bh.ab_test(
        d, variant="b", control="low", metrics="y", time="k", sequential=True
    ),
    "aa_test": lambda d: bh.aa_test(d, metrics=["y ~ z", "event"], splits=50),
}
