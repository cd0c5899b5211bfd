"""The first-look results that join the contract suite."""

import betahat as bh

EXAMPLES = {
    "describe": lambda d: bh.describe(d, columns=["y", "k", "g", "flag", "gappy", "h"], by="b"),
    "cor": lambda d: bh.cor(
        d, columns=["y", "x", "k", "gappy", "a"], method="kendall", adjust="BH"
    ),
    "chisq_test": lambda d: bh.chisq_test("h ~ g", d, weights="w0"),
}
