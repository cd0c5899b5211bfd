"""A vote among fitted models, and the error of a majority of independent voters."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, Literal

import numpy as np
from scipy.special import betainc

from betahat.core.errors import FitError, OptionError, quoted
from betahat.core.options import as_number, plain_options, require_choice, require_count
from betahat.core.progress import working
from betahat.core.values import Finding
from betahat.data.columns import Level
from betahat.data.opening import Data, open_source
from betahat.ensembles.common_rows import common_rows
from betahat.ensembles.ensemble import event_of
from betahat.ensembles.joint import joint_design
from betahat.ensembles.vote_weights import Weights, given_weights, learnt_weights
from betahat.ensembles.voted import Vote
from betahat.formula.findings import dropped_rows
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call
from betahat.results.refitting import numbered
from betahat.results.result import Result, call_text
from betahat.results.supervised import Procedure, Supervised


@plain_options
def vote(
    *fits: Any,
    method: Literal["majority", "average"] | None = None,
    weights: Weights = None,
    positive: Level | None = None,
    data: Data | None = None,
    seed: int = 0,
) -> Vote:
    """Combine fitted models of one response into one model (Kittler and others, 1998).

    The members may be of any kinds, with any predictors. A row gets a prediction only if every
    member has one for it. The probabilities are the weighted mean of the members' under either
    method. In scikit-learn this is `VotingClassifier` or `VotingRegressor`; base R has none.

    Args:
        fits: Two or more fitted or loaded models, or a dict of them by name.
        method: "majority", the default for classes, takes the class with the most votes. A tie
            goes to the higher mean probability, and then to the earlier class. "average" takes
            the class with the highest mean probability, or the mean of numbers.
        weights: A number for each member, in a list or in a dict by name. "oob" learns them from
            each member's out-of-bag error, by refitting it to 20 samples of the rows.
        positive: Which of two classes is the event. By default the first member's.
        data: Rows on which to measure the members and their agreement, in place of the training
            rows. Nothing is fitted to them.
        seed: Fixes the samples of `weights="oob"`.

    >>> import betahat as bh
    >>> formula, penguins = "species ~ bill_length_mm + bill_depth_mm", bh.datasets.penguins()
    >>> fit = bh.vote(*(model(formula, penguins) for model in (bh.lda, bh.qda, bh.knn)))
    >>> fit.predict({"bill_length_mm": [38, 47], "bill_depth_mm": [19, 14]}).tolist()
    ['Adelie', 'Gentoo']
    """
    require_choice("method", method, (None, "majority", "average"))
    require_count("seed", seed, 0)
    members = _named(fits)
    models, fullest = tuple(members.values()), _fullest(members)
    for model in models:
        model.require_tabular("vote")
    if method == "majority" and not fullest.classes:
        raise OptionError(
            f"A majority needs classes, but these models of {fullest.response} predict numbers. "
            'Use method="average".'
        )
    shares, design = given_weights(weights, list(members)), joint_design([x.design for x in models])
    frame, procedure, apart = None, None, ""
    stated = weights if isinstance(weights, str | None) else shares.tolist()
    options = {"method": method, "weights": stated, "positive": positive, "seed": int(seed)}
    with working("Combining the models"):
        try:
            frame, earlier = common_rows(members, design)
            procedure = Procedure(vote, earlier, options)
        except FitError as error:
            apart = str(error)
        source = None if data is None else open_source(data)
        n, n_dropped = (
            (frame.survey.n, frame.survey.n_dropped) if frame else min(map(_size, models))
        )
        formulas = {model.formula for model in models}
        terms = " + ".join(term.label for term in design.terms) or "1"
        result = Vote(
            formula=fullest.formula if len(formulas) == 1 else f"{fullest.response} ~ {terms}",
            response=fullest.response,
            design=design,
            classes=fullest.classes,
            event=event_of(fullest, positive),
            members=models,
            names=tuple(members),
            method=method or ("majority" if fullest.classes else "average"),
            weights=shares / shares.sum(),
            apart=apart,
            n=n,
            n_dropped=n_dropped,
            frame=frame,
            procedure=procedure,
            findings=(
                *(frame.source.origin.findings + dropped_rows(frame.survey) if frame else ()),
                *_about_members(members, fullest),
                *(source.origin.findings if source else ()),
            ),
            library=models[0].library,
            call=call_text("vote", *fits, **options | {"data": source, "seed": int(seed) or None}),
        )
        if isinstance(weights, str):
            result = learnt_weights(result, seed)
        result = replace(result, findings=(*result.findings, *_outweighing(result)))
        return replace(result, scores=result.measured(source)) if source else result


@plain_options
def majority_error(voters: int, error: float) -> float:
    """The chance that a majority is wrong, if each voter is wrong independently with `error`.

    This is the binomial tail of Condorcet's jury theorem, R's `pbinom(voters %/% 2, voters, error,
    lower.tail = FALSE)` for an odd number. A tie among an even number is settled by a fair coin.
    Models fitted to the same rows err together, so a real vote gains less.

    >>> import betahat as bh
    >>> round(bh.majority_error(25, 0.35), 7)
    0.0604449
    """
    require_count("voters", voters, most=math.inf)
    if not 0 <= as_number(error) <= 1:
        raise OptionError(f"The error must be a probability from 0 to 1, but it is {error!r}.")
    # With a coin for ties, an even number of voters does exactly as well as one fewer.
    half = float(min((int(voters) + 1) // 2, 10**300))
    return float(betainc(half, half, float(error)))


def _kind(model: Supervised) -> str:
    """The functions that made a model, such as "lm + step". A loaded one has only its call."""
    names = [x[3:] for x in takewhile(re.compile(r"bh\.\w+").fullmatch, model.call.split("("))]
    names = names[: names.index("vote") + 1] if "vote" in names else names
    return " + ".join(reversed(names)).replace("cross_validate", "tuned") or "model"


def _named(fits: Sequence[Any]) -> dict[str, Supervised]:
    given = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping) else None
    models = list(fits if given is None else given.values())
    if len(models) == 1 and isinstance(models[0], list | tuple):
        raise OptionError("vote takes each model as an argument of its own. Write vote(*models).")
    for i, model in enumerate(models):
        if not isinstance(model, Supervised):
            found = model.call if isinstance(model, Result) else f"of type {type(model).__name__}"
            raise OptionError(
                f"Each member of a vote must be a fitted model of one response, but number {i + 1} "
                f"is {found}."
            )
    if len(models) < 2:
        raise OptionError(f"A vote needs two or more fitted models, but it has {len(models)}.")
    names = numbered([*map(str, given or map(_kind, models))])
    return dict(zip(names, models, strict=True))


def _plain(model: Supervised) -> str:
    """The response without the calls that only declare it to be classes."""
    node = parse_expression(model.response)
    while isinstance(node, Call) and node.function in ("factor", "ordered", "relevel"):
        node = node.operands[0]
    return node.text


def _fullest(members: Mapping[str, Supervised]) -> Supervised:
    """The first member that knows every class, once all are known to predict the same thing."""
    first = max(members, key=lambda name: len(members[name].classes))
    fullest = members[first]
    for name, model in members.items():
        if _plain(model) != _plain(fullest):
            raise FitError(
                f"{first} models {fullest.response} but {name} models {model.response}. Only "
                "models of the same response can vote."
            )
        if bool(model.classes) != bool(fullest.classes):
            raise FitError(
                f"{first} predicts the classes of {fullest.response} but {name} predicts numbers. "
                "Only models of the same task can vote."
            )
        if not set(model.class_names) <= set(fullest.class_names):
            raise FitError(
                f"{first} has the classes {quoted(fullest.class_names)} but {name} has "
                f"{quoted(model.class_names)}. Code {fullest.response} in the same way for both."
            )
        for text, learnt in model.design.learnt.items():
            other = fullest.design.learnt.get(text, learnt)
            if text in fullest.response and not np.array_equal(learnt, other):
                raise FitError(
                    f"{first} and {name} learnt {text} from different rows, so they predict on "
                    "different scales. Put the response in a column of its own."
                )
    return fullest


def _size(model: Supervised) -> tuple[int, int]:
    figures: Any = model.glance()
    return figures["n"], figures["n_dropped"]


def _outweighing(fit: Vote) -> Iterator[Finding]:
    if fit.method == "majority" and fit.weights.max() > 0.5 + 1e-9:
        yield Finding(
            "one_member_decides",
            f"{fit.names[fit.weights.argmax()]} has over half of the weight, so the majority is "
            "always its own class.",
            'Use method="average", other weights or more members.',
            "note",
        )


def _about_members(members: Mapping[str, Supervised], fullest: Supervised) -> Iterator[Finding]:
    for name, model in members.items():
        if lacking := [x for x in fullest.class_names if x not in model.class_names]:
            yield Finding(
                "unseen_classes",
                f"{name} was not fitted to the class {quoted(lacking)}, so it never votes for it.",
                "Fit every member to rows of every class.",
            )
        for finding in model.findings:
            if finding.severity == "invalid" or finding.code == "not_converged":
                yield replace(finding, message=f"{name}: {finding.message}", severity="caution")
