import betahat as bh

EXAMPLES = {
    "multinom": lambda d: bh.multinom("a ~ y + b + gappy + I(2 * y)", d, reference="bea"),
    "multinom_numbers": lambda d: bh.multinom("k ~ poly(z, 2)", d, weights="w"),
    "loglinear": lambda d: bh.loglinear("~ a * b + h", d),
    "loglinear_sparse": lambda d: bh.loglinear("count ~ g * k + flag", d),
}
