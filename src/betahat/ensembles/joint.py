"""One design and one frame for models that have different predictors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.evaluation import columns_of
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.terms import Term

T = TypeVar("T")


def merged(mappings: Iterable[Mapping[str, T]]) -> dict[str, T]:
    """Every key in the order of its first appearance, with its first value."""
    whole: dict[str, T] = {}
    for mapping in mappings:
        whole |= {key: x for key, x in mapping.items() if key not in whole}
    return whole


def joint_design(designs: Sequence[Design]) -> Design:
    """Every variable of the designs. Those made from the same columns count as one term.

    It has gaps if some variable is used only by models that can do without it.
    """
    variables = merged(design.variables for design in designs)
    gaps = len(variables) > len(merged(x.variables for x in designs if not x.gaps))
    texts: dict[frozenset[str], list[str]] = {}
    for text in variables:
        texts.setdefault(frozenset(columns_of([text])), []).append(text)
    return Design(
        variables,
        tuple(Term((min(same, key=len),), (gaps,)) for same in texts.values()),
        not gaps,
        tuple(dict.fromkeys(text for design in designs for text in design.offsets)),
        merged(design.learnt for design in designs),
        tuple(sorted({name for design in designs for name in design.dates})),
        gaps,
    )


def _required(frame: ModelFrame) -> list[str]:
    """The predictors that each row of a frame has."""
    optional = frame.design.variables if frame.design.gaps else ()
    return [x for x in frame.survey.variables if x not in optional and x not in frame.recipe.others]


def joint_frame(frames: Sequence[ModelFrame], table: Source, design: Design) -> ModelFrame:
    """The rows of a table that are in all the frames, with their weights if these are the same."""
    base = min(frames, key=lambda x: (x.design.gaps != design.gaps, -len(x.survey.variables)))
    weights = base.recipe.weights if len({x.recipe.weights for x in frames}) == 1 else None
    required = [text for frame in frames for text in _required(frame)]
    required += [] if design.gaps else design.variables
    frame = replace(base, source=table)
    if not (
        (base.design.gaps, base.recipe.weights) == (design.gaps, weights)
        and set(required) <= set(_required(base))
        and design.variables.keys() <= base.survey.variables.keys()
    ):
        optional = design.variables if design.gaps else ()
        terms = replace(base.specification, products=tuple((x,) for x in optional), offsets=())
        # Under another name, a variable that may have gaps can also be required.
        required = [f"I({text})" if text in optional else text for text in required]
        frame = frame_of(terms, table, weights, base.cluster, required, gaps=design.gaps)
    return replace(frame, recipe=replace(frame.recipe, design=design, recode=base.recipe.recode))
