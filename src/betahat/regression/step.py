"""Stepwise selection of terms by AIC or BIC."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

from betahat.core.arrays import Ints
from betahat.core.errors import FitError, OptionError
from betahat.core.options import plain_options, require_choice
from betahat.core.progress import report_stage, working
from betahat.core.threads import crunching
from betahat.core.values import Finding
from betahat.formula.frame import ModelFrame
from betahat.formula.terms import Product, code_terms
from betahat.formula.variables import Factor
from betahat.regression.glm import GeneralizedLinearModel
from betahat.regression.lm import LinearModel
from betahat.regression.scope import Scope, ScopeOption, ordered, scope_of
from betahat.regression.searches import GeneralizedSearch, LinearSearch, Score
from betahat.regression.selection import AFTER_SELECTION, Selection
from betahat.results.result import announced, call_text
from betahat.results.supervised import Procedure

Model = TypeVar("Model", LinearModel, GeneralizedLinearModel)


@plain_options
def step(
    fit: Model,
    *,
    direction: Literal["both", "backward", "forward"] = "both",
    scope: ScopeOption = None,
    keep: str | Sequence[str] | None = None,
    criterion: Literal["aic", "bic"] = "aic",
) -> Model:
    """Add or drop one term at a time, for as long as that lowers the AIC or BIC.

    Every model is fitted to the same rows. A factor moves whole, and an interaction never stands
    without its main effects. The result is the chosen model, with the steps in `path()`. This is
    R's `step` and `MASS::stepAIC` (Venables and Ripley, 2002, section 6.8).

    Args:
        fit: The lm or glm to start from.
        direction: With "forward" and no `scope`, the search starts from no terms and chooses
            among those of `fit`.
        scope: The terms that may be added, such as "x + z + x:z". A `.` is the model's own terms,
            or all the other columns if the response is written: "y ~ .". A dict may have this as
            "upper", and terms to force in as "lower".
        keep: Terms to force in.
        criterion: "bic" charges log(n) for each coefficient where "aic" charges 2.

    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ species + island + sex + year", bh.datasets.penguins())
    >>> bh.step(fit).formula
    'body_mass_g ~ species + sex'
    """
    if not isinstance(fit, LinearModel | GeneralizedLinearModel):
        raise OptionError("step needs a model of one response that was fitted by lm or glm.")
    require_choice("direction", direction, ("both", "backward", "forward"))
    require_choice("criterion", name := str(criterion).lower(), ("aic", "bic"))
    _require_likelihood(fit)
    options = {"scope": scope, "keep": keep, "criterion": None if name == "aic" else name}
    call = call_text("step", fit, direction=None if direction == "both" else direction, **options)
    own: ModelFrame = fit.training_rows("step")
    limits = scope_of(own, scope, keep, direction)
    reachable = limits.start if direction == "backward" else limits.upper
    with working("Selecting terms"):
        frame: ModelFrame = own.requiring(
            [variable for product in reachable for variable in product]
        )
        with crunching(frame.size * len(reachable)):
            walk = _Walk(fit, frame, reachable, 2.0 if name == "aic" else None)
            chosen, selection = walk.run(limits, direction, name)
            final = frame.with_terms(chosen)
            result: Model = walk.search.result(final, walk.columns([chosen])[0], call)
    findings = (*result.findings, *_rows_lost(own, frame), AFTER_SELECTION)
    options = {"direction": direction, "scope": scope, "keep": keep, "criterion": name}
    procedure = fit.procedure and Procedure.of(step, fit.procedure, **options)
    return announced(replace(result, selection=selection, findings=findings, procedure=procedure))


def _require_likelihood(fit: LinearModel | GeneralizedLinearModel) -> None:
    if fit.family.quasi or math.isnan(fit.log_lik):
        raise FitError(
            f"This {fit.family.name} model has no likelihood, and so no AIC to select by. Use the "
            "negative_binomial family for overdispersed counts, or test the terms with anova()."
        )
    if not fit.df_residual and fit.family.free_dispersion:
        raise FitError(
            "The model fits every row exactly, so it has no AIC. Start from fewer terms, and give "
            "the others as scope."
        )


def _rows_lost(own: ModelFrame, frame: ModelFrame) -> list[Finding]:
    if not (lost := own.survey.n - frame.survey.n):
        return []
    message = (
        f"Every model in the search uses the same rows, so {lost:,} more were left out for "
        "missing values in the terms that could be added."
    )
    return [Finding("scope_rows_dropped", message, "Fit the chosen formula again to use them.")]


class _Walk:
    """The search over terms, on a pool of every coded term that it has needed so far."""

    def __init__(
        self, fit: Any, frame: ModelFrame, reachable: Sequence[Product], penalty: float | None
    ) -> None:
        self.fit, self.frame, self.penalty = fit, frame, penalty
        self.design = frame.design_of(reachable)
        self.factors = {x for x, v in self.design.variables.items() if isinstance(v, Factor)}
        # Where every factor has contrasts, no term's coding depends on which others are present.
        present = set(map(frozenset, (*reachable, ())))
        start = code_terms(frame.specification.products, True, self.factors.__contains__)
        plain = not any(any(term.full) for term in (*self.design.terms, *start)) and all(
            frozenset(product) - {x} in present for product in reachable for x in product
        )
        places = {term.variables: i for i, term in enumerate(self.design.terms)}
        self.fixed = places if plain or not self.factors else {}
        self._open()

    def _open(self) -> None:
        kind = LinearSearch if isinstance(self.fit, LinearModel) else GeneralizedSearch
        self.search: Any = kind(self.fit, self.frame.with_design(self.design), self.penalty)
        self.position = {term: i for i, term in enumerate(self.design.terms)}

    def columns(self, models: Sequence[Sequence[Product]]) -> list[Ints]:
        """Each model's columns in the pool, which grows if it lacks some."""
        if self.fixed:
            return [self.design.columns_of([*map(self.fixed.__getitem__, x)]) for x in models]
        coded = [code_terms(x, self.design.intercept, self.factors.__contains__) for x in models]
        if new := [t for terms in coded for t in terms if t not in self.position]:
            self.design = replace(self.design, terms=(*self.design.terms, *dict.fromkeys(new)))
            self._open()
        return [self.design.columns_of([self.position[t] for t in terms]) for terms in coded]

    def run(self, scope: Scope, direction: str, name: str) -> tuple[Sequence[Product], Selection]:
        current, move = scope.start, ("start", "")
        path: list[tuple[str, str, int, float, float]] = []
        while True:
            report_stage(f"Selecting terms: step {len(path) + 1}")
            moves = scope.moves(current, direction)
            models = [
                ordered([*current, term])
                if action == "add"
                else (*current[: (at := current.index(term))], *current[at + 1 :])
                for action, term in moves
            ]
            own, *others = self.columns([current, *models])
            here, *scores = self.search.scores(own, others)
            path.append((*move, self.search.n - here.rank, here.deviance, here.value))
            if (best := _best(here, scores, [action for action, _ in moves])) is None:
                return current, Selection(name, *zip(*path, strict=True))
            current, move = models[best], (moves[best][0], ":".join(moves[best][1]))


def _best(here: Score, scores: Sequence[Score], actions: Sequence[str]) -> int | None:
    """The move to make. A term that others make redundant goes first, the last of them first."""
    idle = [i for i, score in enumerate(scores) if score.rank == here.rank]
    if redundant := [i for i in idle if actions[i] == "drop"]:
        return redundant[-1]
    better = [i for i, x in enumerate(scores) if i not in idle and x.value < here.value - 1e-7]
    lowest = min((scores[i].value for i in better), default=math.inf)
    # Equivalent terms tie up to rounding error, and the first of them wins.
    return next((i for i in better if scores[i].value < lowest + 1e-8), None)
