"""Likelihood-ratio tests of the terms of multinomial and log-linear models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from betahat.core.errors import FitError
from betahat.core.values import Columns
from betahat.formula.terms import Product
from betahat.numeric import tails
from betahat.regression.categorical.margins import TableModel
from betahat.regression.categorical.softmax import Multinomial
from betahat.regression.comparison import adjusted_for
from betahat.regression.irls import maximise

Terms = tuple[int, ...]


def _table(products: Sequence[Product], gains: Sequence[tuple[int, float]]) -> Columns:
    return {
        "term": [":".join(product) for product in products],
        "df": [df for df, _ in gains],
        "statistic": [max(gain, 0.0) if df else np.nan for df, gain in gains],
        "p_value": [tails.chi_square(gain, df) for df, gain in gains],
    }


def _each_term(
    products: Sequence[Product], kind: int, gain: Callable[[Terms, Terms], tuple[int, float]]
) -> Columns:
    """`gain` takes the terms of a smaller and a larger model, and gives the df and statistic."""
    others = enumerate(adjusted_for(products, kind))
    return _table(products, [gain(terms, tuple(sorted((*terms, i)))) for i, terms in others])


def class_term_tests(likelihood: Multinomial, kind: int) -> Columns:
    design = likelihood.frame.design

    @cache
    def fit(terms: Terms) -> tuple[int, float]:
        kept = likelihood.in_every_class(likelihood.independent(design.columns_of(terms)).kept)
        if not kept.size:
            return 0, likelihood.null_deviance
        return kept.size, maximise(likelihood, likelihood.flat_start(), kept).sums.deviance

    def gain(small: Terms, large: Terms) -> tuple[int, float]:
        return fit(large)[0] - fit(small)[0], fit(small)[1] - fit(large)[1]

    return _each_term(design.products, kind, gain)


def dropping_highest(model: TableModel) -> Columns:
    products = model.design.products
    smaller = (model.with_terms([p for p in products if p != term]) for term in model.generators)
    return _table(model.generators, [model.gain_on(other) for other in smaller])


def table_term_tests(model: TableModel, kind: int) -> Columns:
    products = model.design.products
    if kind == 3 and len(products[-1]) > 1:
        return _table_type_three(model)

    @cache
    def fit(terms: Terms) -> TableModel:
        whole = len(terms) == len(products)
        return model if whole else model.with_terms([products[i] for i in terms])

    return _each_term(products, kind, lambda small, large: fit(large).gain_on(fit(small)))


def _table_type_three(model: TableModel) -> Columns:
    """A model that keeps an interaction without its parts has no margins, so it needs the glm."""
    if model.support.size < model.counts.size:
        raise FitError(
            "Type III tests do not exist when some fitted counts are zero. Use type=2, or merge "
            "rare levels."
        )
    likelihood, design = model.likelihood(model.support), model.design
    frame = likelihood.frame
    likelihood = replace(likelihood, frame=frame.with_design(frame.design.with_sum_contrasts()))

    def gain(small: Terms, _: Terms) -> tuple[int, float]:
        kept = design.columns_of(small)
        deviance = maximise(likelihood, kept=kept).sums.deviance
        return design.width - kept.size, deviance - model.deviance

    return _each_term(design.products, 3, gain)
