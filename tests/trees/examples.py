import betahat as bh

EXAMPLES = {
    "tree": lambda d: bh.tree("a ~ x + y + gappy + h + ordered(k)", d, criterion="entropy"),
    "tree_numbers": lambda d: bh.tree("y ~ x + g + a + gappy", d, weights="w").prune(leaves=3),
    "forest": lambda d: bh.forest("a ~ x + y + g + gappy", d, trees=20),
    "forest_two": lambda d: bh.forest("b ~ poly(x, 2) + y + h", d, trees=20, max_depth=4),
    "forest_numbers": lambda d: bh.forest("y ~ x + a + flag", d, trees=20, weights="w"),
}
