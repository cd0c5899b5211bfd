import betahat as bh

EXAMPLES = {
    "split": lambda d: bh.split(d, strata="a", groups="g", seed=3),
    "cross_validate": lambda d: bh.cross_validate(bh.lm("y ~ x + a", d), folds=4, repeats=2),
    "tuning": lambda d: bh.cross_validate(
        bh.glm("b ~ y + x", d, family="binomial"), folds=3, grid={"link": ["logit", "cloglog"]}
    ),
    "compare": lambda d: bh.compare(bh.lm("y ~ x", d), bh.lm("y ~ x * a", d), folds=4),
    "compare_methods": lambda d: bh.compare("a ~ y + x", d, methods=["lda", "multinom"], folds=3),
}
