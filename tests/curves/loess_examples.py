"""Results of loess and of backfitting, for the contract suite."""

import betahat as bh

EXAMPLES = {
    "loess_curve": lambda d: bh.loess("y ~ gappy", d, span="cv", weights="w"),
    "loess_surface": lambda d: bh.loess("y ~ x * log(z)", d, family="symmetric", degree=1),
    "loess_direct": lambda d: bh.loess("y ~ x + z + y2", d, surface="direct", span=0.9),
    "backfit_mixed": lambda d: bh.gam("y ~ s(x, 3) + lo(z, y2) + a", d, method="backfit"),
    "backfit_logistic": lambda d: bh.gam(
        "b ~ s(y) + lo(x, span = 0.9, degree = 2)", d, method="backfit", family="binomial"
    ),
}
