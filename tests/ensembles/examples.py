import betahat as bh

EXAMPLES = {
    "bagging_lda": lambda d: bh.bagging("a ~ y + x + gappy", d, model="lda", bags=8, seed=2),
    "bagging_step": lambda d: bh.bagging(bh.step(bh.lm("y ~ x + z + a", d)), bags=8),
    "vote_majority": lambda d: bh.vote(
        bh.glm("b ~ y + x", d, family="binomial", positive="high"),
        bh.lda("b ~ z + gappy", d),
        bh.naive_bayes("b ~ y + a", d),
        weights=[2, 1, 1],
    ),
    "vote_average": lambda d: bh.vote(
        {"line": bh.lm("cost ~ x", d), "curve": bh.glm("cost ~ x + z", d, family="gamma")},
        weights="oob",
    ),
}
