"""Formulas with an outcome on the left and at most one column of groups on the right."""

from dataclasses import replace

from betahat.core.errors import DataError, FormulaError, OptionError
from betahat.data.columns import composed
from betahat.data.opening import Data, open_source
from betahat.data.source import Source
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.parser import parse_expression
from betahat.formula.specification import Specification, specify
from betahat.formula.syntax import Call, Name
from betahat.formula.variables import Factor

MOST_GROUPS = 200


def one_way(formula: str, data: Data) -> tuple[Specification, Source]:
    """Read "y ~ group", "y ~ 1", or "y" alone."""
    if data is None:
        raise OptionError(f"'{formula}' needs a table to come from. Give the data after it.")
    source = open_source(data)
    if composed(formula) in source:
        formula = f"{Name(composed(formula)).text} ~ 1"
    written = specify(formula if "~" in formula else f"{formula} ~ 1", source)
    if len(written.predictors) > 1 or written.offsets or written.findings:
        raise FormulaError(
            f"The right of the '~' must be one other column, or 1, but the formula is '{formula}'. "
            "To allow for more columns, use lm() or glm()."
        )
    return written, source


def as_factor(text: str) -> str:
    node = parse_expression(text)
    declared = isinstance(node, Call) and node.function in ("factor", "relevel", "cut")
    return text if declared else f"factor({text})"


def grouped(written: Specification, source: Source, unit: str | None = None) -> ModelFrame:
    """The frame with the right of the formula, if there is one, taken as categories."""
    products = tuple((as_factor(text),) for text in written.predictors)
    frame = frame_of(replace(written, products=products, intercept=False), source, cluster=unit)
    if not products:
        return frame
    groups = frame.survey.variables[products[0][0]]
    assert isinstance(groups, Factor)
    # A logical column has both of its levels, even if no row has one of them.
    if not all(groups.counts):
        raise DataError(
            f"{written.predictors[0]} has only one value in the complete rows, so there are no "
            "groups. To use all the rows as one sample, put 1 on the right of the '~'."
        )
    if len(groups.levels) > MOST_GROUPS:
        raise DataError(
            f"{written.predictors[0]} has {len(groups.levels):,} different values, too many to be "
            "groups. Put the groups on the right of the '~', or use lm() for two measurements."
        )
    return frame


def group_names(frame: ModelFrame) -> tuple[str, ...]:
    groups = frame.survey.variables[frame.specification.predictors[0]]
    assert isinstance(groups, Factor)
    return tuple(groups.positions)
