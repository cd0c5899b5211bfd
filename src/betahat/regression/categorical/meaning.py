"""What a log-linear model says about independence (Darroch, Lauritzen and Speed, 1980)."""

from collections.abc import Sequence
from itertools import combinations

from betahat.core.errors import listed
from betahat.formula.terms import Product


def _together(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _groups(variables: Sequence[str], generators: Sequence[Product]) -> list[str]:
    """The sets of these variables that no term joins to one another, each as it is written."""
    group = {variable: {variable} for variable in variables}
    for product in generators:
        joined = set[str]().union(*(group[x] for x in product if x in group))
        group |= dict.fromkeys(joined, joined)
    members = dict.fromkeys(tuple(x for x in variables if x in group[v]) for v in variables)
    return [names[0] if len(names) == 1 else f"({', '.join(names)})" for names in members]


def meaning(variables: Sequence[str], generators: Sequence[Product]) -> str:
    """A sentence on the model whose highest terms are `generators`, or nothing."""
    if len(generators) == 1:
        return "The model is saturated: it reproduces the table, and assumes nothing."
    groups = _groups(variables, generators)
    if len(groups) == len(variables) == 2:
        return f"Independence: {_together(groups)} are unrelated."
    if len(groups) == len(variables):
        return f"Mutual independence: {_together(groups)} are all unrelated."
    if len(groups) > 1:
        return f"Joint independence: {_together(groups)} are independent of each other."
    given = [x for x in variables if all(x in product for product in generators)]
    groups = _groups([x for x in variables if x not in given], generators)
    if len(groups) > 1:
        return (
            f"Conditional independence: {_together(groups)} are independent given "
            f"{_together(given)}."
        )
    pairs = combinations(variables, 2)
    if apart := [f"{a} and {b}" for a, b in pairs if not any({a, b} <= {*p} for p in generators)]:
        return (
            "Conditional independence: these pairs are independent given all the other "
            f"variables: {listed(apart, 6)}."
        )
    if max(map(len, generators)) == 2:
        return (
            "Homogeneous association: each pair of variables is related in the same way at every "
            "level of the others."
        )
    return ""
