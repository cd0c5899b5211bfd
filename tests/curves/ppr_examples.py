import betahat as bh

EXAMPLES = {
    "ppr_chosen": lambda d: bh.ppr("y ~ x + z + a + gappy", d),
    "ppr_weighted": lambda d: bh.ppr("cost ~ x + log(z) + k + flag", d, terms=2, weights="w"),
}
