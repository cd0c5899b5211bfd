import betahat as bh

EXAMPLES = {
    "gam": lambda d: bh.gam("y ~ s(x, k = 6, bs = 'cr') + te(z, gappy, k = 3) + a", d, weights="w"),
    "gam_logistic": lambda d: bh.gam(
        "event ~ s(k, k = 3) + s(trials, by = b) + b", d, family="binomial"
    ),
    "gam_surface": lambda d: bh.gam("burst ~ s(x, z, k = 8)", d, family="negative_binomial"),
    "gam_check": lambda d: bh.gam("y ~ s(x) + s(z)", d).check(),
}
