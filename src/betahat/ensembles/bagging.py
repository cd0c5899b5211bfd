"""Bootstrap aggregating of trees or of any other model."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Union

import numpy as np

from betahat.core.errors import BetahatError, FitError, OptionError
from betahat.core.numbers import percent
from betahat.core.options import plain_options, require_choice, require_count
from betahat.core.progress import report_stage, working
from betahat.core.values import Finding
from betahat.data.columns import Level
from betahat.data.opening import Data, open_source
from betahat.ensembles.bagged import Bagging
from betahat.ensembles.bags import OutOfBag, Units, takes_copies
from betahat.ensembles.ensemble import event_of
from betahat.ensembles.joint import joint_design, joint_frame
from betahat.ensembles.named import MODELS, procedure_named
from betahat.formula.frame import ModelFrame
from betahat.formula.holding import Holding, hold, require_room_for
from betahat.formula.response import Task
from betahat.formula.specification import PerRow
from betahat.results.refitting import Seen, procedure_of, quietly
from betahat.results.result import announced, call_text
from betahat.results.supervised import Procedure, Supervised

BAGS, MAX_BAGS = 100, 100_000
# What the fit to all the rows noticed that holds for the bags too.
_INHERITED = ("few_values", "scope_rows_dropped")


@plain_options
def bagging(
    formula: str | Supervised,
    data: Data | None = None,
    *,
    model: str | Callable[..., Any] | None = None,
    bags: int = BAGS,
    weights: PerRow = None,
    task: Task = None,
    positive: Level | None = None,
    sample: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Union["Bagging", Any]:
    """Average a model over bootstrap samples of the rows (Breiman, 1996).

    Numbers are averaged, and so are the probabilities of classes. Each row is also predicted by
    the bags that left it out, which gives `oob_error`: an error rate or a mean squared error. In R
    this is `ipred::bagging`, or `randomForest` with `mtry` set to every column.

    A model that validates itself on some of its rows, such as a tuned one, gets each bag's
    distinct rows, so that it never judges itself on a copy of a training row.

    Args:
        formula: The model in R's notation. Or a fitted model, with no `data`, to repeat all that
            was done to get it in each bag: selection by `step`, tuning or a vote.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        model: "tree" (the default, unpruned), "lm", "logistic", "step", "knn" or the name of any
            other model, or its function.
        bags: The number of bootstrap samples.
        weights: The rows' weights, for a model that takes them.
        task: "classification" or "regression", for a model that can do either.
        positive: Which of two classes is the event. By default the later.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the samples, and whatever is random in the model.
        options: The model's own, such as `k=7`. Trees take `max_depth`, `min_split` and `min_leaf`.

    >>> import betahat as bh
    >>> fit = bh.bagging("species ~ bill_length_mm + bill_depth_mm", bh.datasets.penguins(),
    ...                  model="knn", k=3, bags=25)
    >>> fit.predict({"bill_length_mm": [38, 47], "bill_depth_mm": [19, 14]}).tolist()
    ['Adelie', 'Gentoo']
    """
    _require_counts(bags, seed)
    require_choice("task", task, (None, "classification", "regression"))
    shared = {"weights": weights, "task": task, "positive": positive}
    if not isinstance(formula, str):
        procedure_of(formula, "Without a formula, bagging")
        others = {"data": data, "model": model, "weights": weights, "task": task, **options}
        others["sample"] = sample
        for name in (name for name, x in others.items() if x is not None):
            raise OptionError(
                f"A fitted model is bagged with its own data and options, so bagging cannot take "
                f"'{name}' too. Remove it, or give a formula in place of the model."
            )
        return _bagging(formula, bags=bags, positive=positive, seed=seed)
    if data is None:
        raise OptionError('With a formula, bagging needs the data too: bagging("y ~ .", data).')
    if model is None or getattr(model, "__name__", str(model)) == "tree":
        trees = Procedure(
            bagging_, formula, {"bags": bags, "sample": sample, "seed": seed, **shared}
        )
        return trees.changed(options).run(open_source(data))
    with working("Bagging"):
        held = _hold(getattr(model, "__name__", str(model)), formula, data, bags, sample, seed)
        own = shared | {"weights": held.following("weights", weights)}
        report_stage("Fitting the model to all the rows")
        with quietly():
            fit = _single(model, formula, held.source, own, options)
        bagged = _bagging(fit, bags=bags, positive=positive, seed=seed)
    if sample is None:
        return bagged
    # The call of the model alone cannot say how its rows were drawn.
    given = _given(model=model, bags=bags, **shared, sample=sample, seed=seed)
    return replace(bagged, call=call_text("bagging", formula, held.source, **given, **options))


def _hold(
    model: str, formula: str, data: Data, bags: int, sample: int | None, seed: int
) -> Holding:
    def kept(n: int, width: int) -> float:
        return 8 * n * (width + 1) * bags * (model == "knn")

    # A formula of nls, or of the user's own function, may name what is no column.
    written = formula if model in MODELS and model != "nls" else None
    return hold("bagging", data, sample, seed, formula=written, more=kept)


def _require_counts(bags: int, seed: int) -> None:
    require_count("bags", bags, most=MAX_BAGS)
    require_count("seed", seed, 0)


def _given(**options: Any) -> dict[str, Any]:
    """The options that are not the defaults, for the text of a call."""
    usual = {"bags": BAGS, "seed": 0, "min_leaf": 1}
    plain = {name: x.item() if isinstance(x, np.generic) else x for name, x in options.items()}
    return {name: x for name, x in plain.items() if name not in usual or x != usual[name]}


def _single(
    model: str | Callable[..., Any],
    formula: str,
    data: Data,
    shared: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Supervised:
    """The model fitted to all the rows, which checks the options before any bag is drawn."""
    if callable(model):
        try:
            inspect.signature(model).bind(formula, data)
        except (TypeError, ValueError):
            raise OptionError(
                "The option model must be a name, or a function that takes a formula and data, "
                f"but it is {getattr(model, '__name__', model)}."
            ) from None
        procedure = Procedure(model, formula, {})
    else:
        procedure = procedure_named("model", model, formula, options)
    # A model without these two options has one task, and the ensemble can name the event itself.
    passed = {
        name: x
        for name, x in shared.items()
        if x is not None and (name == "weights" or name in procedure.tunable)
    }
    fit: Supervised = procedure.changed({**passed, **options}).run(open_source(data))
    procedure_of(fit, "bagging")
    own = "classification" if fit.classes else "regression"
    if shared["task"] not in (None, own):
        raise OptionError(
            f"The option task is '{shared['task']}', but {procedure.name} gives a {own} here. "
            "Remove the option, or choose another model."
        )
    return fit


def bagging_(
    formula: str,
    data: Data,
    *,
    bags: int,
    weights: PerRow,
    task: Task,
    positive: Level | None,
    seed: int,
    sample: int | None = None,
    max_depth: int | None = None,
    min_split: int | None = None,
    min_leaf: int = 1,
) -> Supervised:
    """Bagged trees. A procedure is named after its function, less the underscores."""
    from betahat.trees.forest import forest

    _require_counts(bags, seed)
    options: dict[str, Any] = {"weights": weights, "task": task, "positive": positive, "seed": seed}
    options |= {"max_depth": max_depth, "min_split": min_split, "min_leaf": min_leaf}
    options["sample"] = sample
    fit = forest(formula, data, trees=bags, mtry="all", **options)
    call = call_text("bagging", formula, data, **_given(bags=bags, **options))
    # Left to choose, a resample with only two values of a number would take them for classes.
    options["task"] = "classification" if fit.classes else "regression"
    return replace(fit, call=call, procedure=Procedure.of(bagging_, formula, bags=bags, **options))


def _bagging(fit: Supervised, *, bags: int, positive: Level | None, seed: int) -> Bagging:
    _require_counts(bags, seed)
    procedure, event = procedure_of(fit, "bagging"), event_of(fit, positive)
    fit.require_tabular("bagging")
    own = fit.training_rows("bagging")
    require_room_for("bagging", own.source, len(own.design.variables))
    members: list[Supervised] = []
    constants: list[float] = []
    failures: list[BetahatError] = []
    with working("Bagging"):
        units, copies, seen = Units.of(fit), takes_copies(procedure), Seen(fit, "bags")
        held_out = OutOfBag(units)
        for bag in units.bags(procedure, bags, seed, copies=copies, label="Bagging"):
            if isinstance(bag, BetahatError):
                failures.append(bag)
                continue
            held_out.add(bag)
            if isinstance(bag.model, float):
                constants.append(bag.model)
            else:
                seen.note(bag.model)
                members.append(replace(bag.model, findings=()))
        if len(failures) == bags:
            raise FitError(f"The model fails in every one of the {bags:,} bags. {failures[0]}")
        frame, single = _frame(fit, members), replace(units.single(), findings=())
    options = {"bags": int(bags), "positive": positive, "seed": int(seed)}
    return announced(
        Bagging(
            formula=fit.formula if procedure.name == "vote" else procedure.formula,
            response=fit.response,
            design=frame.design,
            classes=fit.classes,
            event=event,
            model=procedure.name,
            single=single,
            members=tuple(members),
            constants=tuple(constants),
            bags=int(bags),
            copies=copies,
            n=own.survey.n,
            n_dropped=own.survey.n_dropped,
            errors=np.array(held_out.errors),
            own_errors=np.array(held_out.own_errors),
            class_errors=held_out.class_errors(),
            baseline=_baseline(units),
            oob=held_out.by_row(),
            frame=frame,
            procedure=Procedure(_bagging, procedure, options),
            findings=(
                *own.findings,
                *(finding for finding in fit.findings if finding.code in _INHERITED),
                *_lost_bags(failures, constants, bags),
                *_about_rows(held_out, own),
                *seen.findings(),
            ),
            library=fit.library,
            call=call_text("bagging", fit, **_given(**options)),
        )
    )


def _frame(fit: Supervised, members: Sequence[Supervised]) -> ModelFrame:
    """The fit's frame with every variable that some bag chose, as it is in all the rows."""
    design = joint_design([model.design for model in (fit, *members)])
    own = fit.training_rows("bagging")
    frame = joint_frame([own], own.source, design)
    variables = {
        x: fit.design.variables.get(x) or frame.survey.variables[x] for x in design.variables
    }
    learnt = {**design.learnt, **frame.survey.learnt}
    return frame.with_design(replace(design, variables=variables, learnt=learnt))


def _baseline(units: Units) -> float:
    """The error of always the most common class, or of always the mean."""
    if units.fit.classes:
        return float(1 - np.bincount(units.truth, units.weights).max() / units.weights.sum())
    mean = np.average(units.truth, weights=units.weights)
    return float(np.average((units.truth - mean) ** 2, weights=units.weights))


def _lost_bags(
    failures: Sequence[BetahatError], constants: Sequence[float], bags: int
) -> Iterator[Finding]:
    if failures:
        cause = Counter(map(str, failures)).most_common(1)[0][0]
        yield Finding(
            "bags_failed",
            f"The model could not be fitted to {len(failures):,} of the {bags:,} bags, which are "
            f"left out. The most common cause: {cause}",
            "The other bags are then not a fair sample. Use a simpler model, or more rows.",
            "invalid" if 2 * len(failures) > bags else "caution",
        )
    if constants:
        yield Finding(
            "constant_bags",
            f"In {len(constants):,} of the {bags:,} bags the response has one value, which they "
            "predict for every row.",
            "Gather more rows with the other values.",
        )


def _about_rows(held_out: OutOfBag, frame: ModelFrame) -> Iterator[Finding]:
    if never := np.count_nonzero(held_out.counts == 0):
        yield Finding(
            "never_out_of_bag",
            f"The out-of-bag error leaves out the {percent(never / held_out.counts.size)} of the "
            "rows that are in every bag.",
            "Use more bags.",
            "note",
        )
    if weights := frame.recipe.weights:
        message = (
            f"The weights {weights} are read as counts, so the bags are drawn from the "
            f"{held_out.counts.size:,} cases and not from the rows."
            if held_out.units.cases
            else f"Whole rows are drawn, and the out-of-bag error is weighted by {weights}."
        )
        remedy = "If that is not what the weights mean, use a table with a row for each case."
        yield Finding("weighted_bags", message, remedy, "note")
    if frame.cluster:
        yield Finding(
            "clusters_split",
            f"The rows are clustered by {frame.cluster}, but the bags split the clusters, so the "
            "out-of-bag error is for new rows of known clusters.",
            "For new clusters, use cross_validate with groups=.",
        )
