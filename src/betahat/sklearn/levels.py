"""Warnings in place of the refusals that a fold is spared."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from betahat.core.errors import DataError, quoted
from betahat.core.values import Finding
from betahat.data.columns import Block, as_labels, level_text
from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.evaluation import columns_of, evaluate
from betahat.formula.parser import parse_expression
from betahat.formula.survey import survey
from betahat.formula.syntax import Name
from betahat.formula.values import Basis
from betahat.formula.variables import Factor
from betahat.results.result import warn

_MOST_CODES = 12


def _factors(design: Design) -> dict[str, Factor]:
    return {text: x for text, x in design.variables.items() if isinstance(x, Factor)}


def warn_of_stray_text(design: Design, source: Source) -> None:
    """Say if a column of numbers has become a factor only because it is held as text."""
    for text, factor in _factors(design).items():
        if not any(character.isdigit() for level in factor.positions for character in level):
            continue
        strict = copy(source)
        strict.resampled = False
        try:
            survey([text], strict)
        except DataError as error:
            remedy = "The estimator has taken its values for categories."
            warn(Finding("stray_text", str(error), remedy, "invalid"))
        else:
            if _are_whole_numbers(text, factor, source):
                message = (
                    f"'{text}' holds {len(factor.levels):,} different numbers as text, such as "
                    f"'{factor.levels[0]}', so the estimator has taken them for categories."
                )
                remedy = "Convert them to numbers, or if they are codes to a categorical type."
                warn(Finding("stray_text", message, remedy, "invalid"))


def _are_whole_numbers(text: str, factor: Factor, source: Source) -> bool:
    """The functions take these for codes, and show as much in the table that they print."""
    if len(factor.levels) <= _MOST_CODES or not isinstance(node := parse_expression(text), Name):
        return False
    if not all(isinstance(level, str) and level.strip().isdecimal() for level in factor.levels):
        return False
    return not as_labels(source.take([node.name], np.arange(1)).columns[node.name]).declared


def warn_of_doubtful_levels(findings: Sequence[Finding]) -> None:
    """A function prints these cautions with its result, but an estimator prints nothing."""
    for finding in findings:
        if finding.code in ("identifier", "similar_levels") and finding.severity != "invalid":
            warn(finding)


def warn_of_unseen_levels(design: Design, source: Source) -> None:
    """A pooled factor is left out, since it expects levels of a single row."""
    factors = {text: x for text, x in _factors(design).items() if not x.pooled}

    def unseen(block: Block) -> dict[str, set[str]]:
        found = {}
        for text, factor in factors.items():
            value = evaluate(text, block, design.learnt)
            assert not isinstance(value, Basis)
            labels = as_labels(value)
            texts = np.array([*map(level_text, labels.levels)], object)
            if new := set(texts) - factor.positions.keys():
                found[text] = new.intersection(texts[labels.counts() > 0])
        return found

    parts = list(source.map(columns_of([*factors]), unseen)) if factors else []
    for text, factor in factors.items():
        if levels := sorted({level for part in parts for level in part.get(text, ())}):
            usual = level_text(factor.levels[int(np.argmax(factor.counts))])
            message = (
                f"'{text}' has levels that the model has not seen: {quoted(levels, 5)}. Their rows "
                f"are treated as if they had its commonest level, '{usual}'."
            )
            warn(Finding("unseen_level", message, "Correct them, or group rare levels.", "invalid"))
