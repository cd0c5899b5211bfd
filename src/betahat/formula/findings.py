"""What is worth telling about the rows and the variables of a model frame."""

from collections.abc import Iterator

from betahat.core.errors import listed
from betahat.core.numbers import percent
from betahat.core.values import Finding
from betahat.data.columns import lookalikes
from betahat.data.source import Origin
from betahat.formula.design import Design
from betahat.formula.parser import parse_expression
from betahat.formula.specification import Specification
from betahat.formula.survey import Survey
from betahat.formula.variables import Factor


def lost_rows(n_dropped: int, n: int, cause: str) -> tuple[Finding, ...]:
    """`cause` is a sentence that says which values are missing."""
    if not n_dropped:
        return ()
    total = n + n_dropped
    return (
        Finding(
            "rows_dropped",
            f"Missing values left out {n_dropped:,} of the {total:,} rows "
            f"({percent(n_dropped / total)}). {cause}",
            "If these rows differ from the rest, the results describe only the complete ones.",
            "note" if n_dropped < 0.05 * total else "caution",
        ),
    )


def dropped_rows(found: Survey) -> tuple[Finding, ...]:
    columns = listed(f"{name} ({count:,})" for name, count in found.missing.items())
    return lost_rows(found.n_dropped, found.n, f"They are in {columns}.")


def leaks(specification: Specification) -> Iterator[Finding]:
    response = parse_expression(specification.response).columns
    for text in specification.predictors if len(response) == 1 else ():
        if response[0] in parse_expression(text).columns:
            yield Finding(
                "response_as_predictor",
                f"The term {text} is made from {response[0]}, as the response is, so the model "
                "looks better than it is.",
                "Remove it from the right of the '~'.",
            )


def doubtful_levels(design: Design, n: int, origin: Origin) -> Iterator[Finding]:
    told = " ".join(x.message for x in origin.findings if x.code == "similar_levels")
    for text, variable in design.variables.items():
        if isinstance(variable, Factor) and len(variable.levels) > max(20, n / 2):
            yield Finding(
                "identifier",
                f"'{text}' has {len(variable.levels):,} levels in {n:,} rows, such as "
                f"'{next(iter(variable.positions))}'{f' in {origin.path!r}' * bool(origin.path)}, "
                "so "
                "the model can learn the training rows by heart.",
                "Leave it out if it is an identifier, or group its levels.",
            )
        if (
            isinstance(variable, Factor)
            and (pair := lookalikes(variable.positions))
            and repr(pair[0]) not in told
        ):
            yield Finding(
                "similar_levels",
                f"The levels '{pair[0]}' and '{pair[1]}' of {text} differ only in letter case or "
                "spaces, and are treated as different.",
                "If they are the same, spell them the same way in the data.",
            )
