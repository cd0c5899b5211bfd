import betahat as bh

EXAMPLES = {
    "nls_named": lambda d: bh.nls("count ~ power(exposure)", d, weights="w"),
    "nls_bounded": lambda d: bh.nls(
        'cost ~ (p + q * (b == "low")) * exp(r * x) + s * log(gappy)',
        d,
        start={"r": 0.1, "p": None},
        lower={"q": 0.5},
    ),
}
