"""The fields that every model of classes or numbers fills in the same way."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from betahat.core.values import Finding
from betahat.formula.response import Target
from betahat.results.result import call_text, given_options
from betahat.results.supervised import Procedure


def learner_fields(
    function: Callable[..., Any],
    target: Target,
    findings: Sequence[Finding],
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """The fields of a `Learner` that `function` fitted with these options, and its row counts."""
    frame, given = target.frame, given_options(function, options)
    formula = frame.specification.text
    # Left to choose, a resample with only two values of a number would take them for classes.
    task = "classification" if target.classes else "regression"
    return {
        "formula": formula,
        "response": target.text,
        "design": frame.design,
        "classes": target.classes,
        "event": target.event(options.get("positive")),
        "n": frame.survey.n,
        "n_dropped": frame.survey.n_dropped,
        "frame": frame,
        "procedure": Procedure.of(function, formula, **given | {"task": task}),
        "findings": (*frame.findings, *target.findings, *findings),
        "library": frame.source.library,
        "call": call_text(function.__name__, formula, frame.source, **given),
    }
