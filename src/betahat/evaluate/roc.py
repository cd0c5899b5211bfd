"""The ROC curve and its area, with the other views of how well scores separate classes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.charts import Chart
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.options import as_number, plain_options, require_fraction
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Finding, Page
from betahat.data.columns import Level, level_text
from betahat.data.opening import Data, Frame, as_frame, open_source
from betahat.data.source import Source
from betahat.evaluate import roc_curves, roc_display
from betahat.evaluate.cases import Cases, chances, require_classifier
from betahat.evaluate.judgement import Judgement
from betahat.evaluate.ranking import Ranking
from betahat.evaluate.rates import cell
from betahat.evaluate.variables import number_column
from betahat.formula.evaluation import columns_of
from betahat.formula.holding import require_room_for
from betahat.formula.specification import PerRow, per_row
from betahat.numeric import tails
from betahat.results.result import NOT_SAVED, call_text
from betahat.results.supervised import Supervised

Curve: TypeAlias = Mapping[str, Floats]
Figures: TypeAlias = Mapping[str, float]
_ERRORS = ("false_positive", "false_negative")
_FEW_CASES = 10


@plain_options
def roc(
    fit: Supervised | str,
    data: Data | None = None,
    *,
    positive: Level | None = None,
    against: Supervised | str | None = None,
    costs: Mapping[str, float] | Sequence[float] | None = None,
    weights: PerRow = None,
    level: float = 0.95,
) -> "Roc":
    """Draw the ROC curve and measure its area, as R's `pROC::roc(direction = "<")` does.

    The area is the chance that an event scores above another case. Its interval, and the paired
    test of two areas, are those of DeLong, DeLong and Clarke-Pearson (1988). The result also has
    the precision-recall and calibration curves, and Youden's (1950) cut-off. A higher score always
    points to the event. Of more than two classes, each is set against the rest.

    Args:
        fit: A model of classes, or "truth ~ column" for a column of scores.
        data: The rows to judge. By default the model's training rows, which flatter it
            unless it can predict them out of bag.
        positive: The event. By default the model's own, or the later of two classes.
        against: A second model, or a column of scores, to compare with on the same rows.
        costs: The costs of a false positive and of a false negative, in that order or under the
            keys "false_positive" and "false_negative". The cheapest cut-off is then found too.
        weights: How many cases each row stands for. By default the model's, if the data has them.
        level: The coverage of the intervals.

    >>> import betahat as bh
    >>> calls = {"truth": [0, 0, 1, 1], "score": [0.1, 0.5, 0.4, 0.8]}
    >>> bh.roc("truth ~ score", calls).glance()["auc"]
    0.75
    """
    require_fraction("level", level)
    prices = None if costs is None else _prices(costs)
    with working("Ranking the predictions"):
        cases = Cases.of(fit, _opened(fit, data), weights)
        rival = None
        if against is not None and not isinstance(against, str):
            rival = require_classifier(against, "The option against")
        event = cases.event(positive)
        _require_two_classes(cases)
        chosen = range(len(cases.predictable)) if event is None else [event]
        names = tuple(level_text(cases.classes[k]) for k in chosen)
        sides = [_scores(cases.model or cases.column, cases, names)]
        if against is not None:
            sides.append(_scores(against, cases, names))
        cases = cases.complete(np.any([np.isnan(side[0]) for side in sides], axis=0))
        _require_two_classes(cases, event)
        with crunching(cases.truth.size):
            rankings, figures, groups = zip(
                *(
                    _measured(cases, k, [cases.kept(side[i]) for side in sides], prices, level)
                    for i, k in enumerate(chosen)
                ),
                strict=True,
            )
        curves = [
            [roc_curves.curve_at(x, roc_curves.thinned(x)) for x in both] for both in rankings
        ]
        common = cases.common(_findings(names, figures), rival)
    options = {"positive": positive, "against": against, "costs": prices, "weights": weights}
    arguments = [fit, cases.given] if cases.given else [fit]
    return Roc(
        classes=names,
        figures=figures,
        curves=tuple(both[0] for both in curves),
        rival_curves=tuple(curve for both in curves for curve in both[1:]),
        groups=groups,
        against=against.formula if isinstance(against, Supervised) else against,
        costs=prices,
        rankings=tuple(both[0] for both in rankings),
        level=level,
        call=call_text("roc", *arguments, **options, level=None if level == 0.95 else level),
        **common,
    )


def _opened(fit: Supervised | str, data: Data | None) -> Source | None:
    """The data if any is given, once it is known that the rows to rank would fit."""
    if data is None:
        if isinstance(fit, Supervised) and fit.frame:
            require_room_for("roc", fit.frame.source)
        return None
    source = fit.opened(data) if isinstance(fit, Supervised) else open_source(data)
    require_room_for("roc", source)
    return source


def _prices(costs: object) -> tuple[float, float]:
    pair = costs
    if isinstance(costs, Mapping) and set(costs) == set(_ERRORS):
        pair = [costs[name] for name in _ERRORS]
    if (
        isinstance(pair, list | tuple)
        and len(pair) == 2
        and all(0 < as_number(x) < 1e100 for x in pair)
    ):
        return float(pair[0]), float(pair[1])
    raise OptionError(
        "The option costs must be two numbers above zero, such as "
        f"{{'false_positive': 1, 'false_negative': 5}} or (1, 5), but it is {costs!r}."
    )


def _require_two_classes(cases: Cases, event: int | None = None) -> None:
    truth = cases.truth
    if len(cases.classes) < 2 or truth.min() == truth.max():
        found = f"only '{cases.classes[truth[0]]}'" if truth[0] >= 0 else "no value"
        raise DataError(
            f"A ROC curve needs rows of two classes, but '{cases.response}' has {found} in "
            "the rows that can be used. Give rows of both, such as those of a stratified split."
        )
    if event is not None and not (truth == event).any():
        raise DataError(
            f"No row that can be used has the event, '{level_text(cases.classes[event])}', in "
            f"'{cases.response}'. Give rows that do, or name another class with positive."
        )


def _scores(judged: Supervised | str, cases: Cases, names: Sequence[str]) -> list[Floats]:
    """For each of these classes, a score in every row of the source."""
    if isinstance(judged, str):
        if len(names) > 1:
            raise OptionError(
                f"One column of scores can point to only one of the classes {quoted(names)} of "
                f"'{cases.response}'. Name it with the option positive."
            )
        left, _, right = judged.partition("~")
        column = right if right and left.strip() == cases.response else judged
        return [number_column(str(per_row("against", column, cases.source)[0]), cases.source)]
    if judged is not cases.model:
        same = columns_of([judged.response]) == columns_of([cases.response])
        if not same or not set(names) <= set(judged.class_names):
            raise OptionError(
                f"The second model predicts {judged.response} ({quoted(judged.class_names)}), and "
                f"cannot be compared on {cases.response} ({quoted(names)}). Use one response."
            )
    found = chances(judged, cases)
    return [found[judged.class_names.index(name)] for name in names]


def _measured(
    cases: Cases, k: int, scores: Sequence[Floats], prices: tuple[float, float] | None, level: float
) -> tuple[list[Ranking], Figures, Curve]:
    """The rankings, figures and calibration of class `k` against the rest."""
    events, reach = cases.truth == k, tails.critical(level)
    rankings = [Ranking.of(x, events, cases.weights) for x in scores]
    own = rankings[0]
    error = own.std_error if cases.counted else math.nan
    low, high = np.clip([own.area - reach * error, own.area + reach * error], 0, 1).tolist()
    groups, brier = roc_curves.calibration(own, level if cases.counted else math.nan)
    figures = {"n_events": own.n_events, "n_others": own.n_others, "auc": own.area}
    figures |= {"std_error": error, "conf_low": low, "conf_high": high}
    figures |= {"average_precision": roc_curves.average_precision(own), "brier": brier}
    # Youden's index is greatest where the cost is least, if each class weighs the same in all.
    rules = {"": (own.n_events, own.n_others), **({"cost_": prices} if prices else {})}
    for prefix, rule in rules.items():
        point = roc_curves.cheapest(own, *rule)
        for name, values in roc_curves.curve_at(own, np.array([point])).items():
            figures[prefix + name] = float(values[0]) if own.n_events else math.nan
        if prefix:
            cost = rule[0] * own.alarms[point] + rule[1] * (own.n_events - own.hits[point])
            figures["cost"] = float(cost) / (own.n_events + own.n_others)
    for other in rankings[1:]:
        gap, error = own.area - other.area, math.nan
        if cases.counted:
            error = own.paired_std_error(other, (scores[0], scores[1]), events, cases.weights)
        z = gap / error if error else math.nan if gap else 0.0
        figures |= {"auc_against": other.area, "difference": gap, "statistic": z}
        figures |= {"difference_conf_low": gap - reach * error}
        figures |= {"difference_conf_high": gap + reach * error}
        figures["p_value"] = float(tails.two_sided(z))
    return rankings, figures, groups


def _findings(names: Sequence[str], figures: Sequence[Figures]) -> Iterator[Finding]:
    def where(test: Callable[[Figures], bool]) -> str:
        return quoted(name for name, x in zip(names, figures, strict=True) if test(x))

    if found := where(lambda x: not x["n_events"]):
        yield Finding(
            "class_absent",
            f"No row has the class {found}, so it has no curve and is left out of the mean.",
            "Judge on rows of every class, such as those of a stratified split.",
        )
    if found := where(lambda x: x["auc"] < 0.25 or (x["auc"] < 0.49 and x["conf_high"] < 0.5)):
        yield Finding(
            "auc_below_chance",
            f"The AUC of {found} is well under 0.5: lower scores go with that class. The direction "
            "is never reversed for you.",
            "If another class is the event, name it with positive. If low scores are meant to "
            "point to the event, write I(-score).",
        )
    if where(lambda x: x.get("auc_against", 1) < 0.45):
        yield Finding(
            "rival_below_chance",
            "The second AUC is under 0.5, so its scores may point to the other class, which would "
            "make the difference meaningless.",
            'If low scores point to the event, write against="I(-score)".',
        )
    if found := where(lambda x: 0 < min(x["n_events"], x["n_others"]) < _FEW_CASES):
        yield Finding(
            "few_cases",
            f"The curve of {found} has fewer than {_FEW_CASES} cases on one side, too few for "
            "DeLong's interval to be trusted.",
            "Judge on more rows, or use cross_validate.",
        )
    if found := where(lambda x: x["std_error"] < 1e-15):
        yield Finding(
            "no_variance",
            f"The scores separate {found} perfectly or are all equal, so the interval has no "
            "width and understates the uncertainty.",
            "If the separation is perfect, check that no predictor gives the answer away.",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Roc(Judgement):
    """Each tuple has an item for each of `classes`: the event alone, or all of several.

    `curves` are thinned, and `groups` are those of the calibration curve.
    """

    classes: tuple[str, ...]
    figures: tuple[Figures, ...]
    curves: tuple[Curve, ...]
    rival_curves: tuple[Curve, ...]
    groups: tuple[Curve, ...]
    against: str | None
    costs: tuple[float, float] | None
    rankings: tuple[Ranking, ...] = field(default=(), metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("roc", "precision_recall", "calibration", "cutoffs")

    def _stacked(self, tables: Sequence[Curve]) -> Frame:
        sizes = [len(next(iter(table.values()))) for table in tables]
        columns: dict[str, Array] = {"class": np.repeat(np.array(self.classes, object), sizes)}
        columns |= {name: np.concatenate([x[name] for x in tables]) for name in tables[0]}
        return as_frame(columns, self.library)

    def _whole_curves(self) -> Sequence[Curve]:
        whole = [roc_curves.curve_at(x, np.arange(x.hits.size)) for x in self.rankings]
        return whole or self.curves

    def curve(self) -> Frame:
        """The rates at every cut-off, from the highest down. A loaded result has a thinned set."""
        return self._stacked(self._whole_curves())

    def precision_recall(self) -> Frame:
        """Recall, which is sensitivity, and precision at every cut-off that predicts an event."""
        names = {"cutoff": "cutoff", "recall": "sensitivity", "precision": "precision"}
        curves = self._whole_curves()
        return self._stacked([{new: x[old][1:] for new, old in names.items()} for x in curves])

    def calibration(self) -> Frame:
        """The mean predicted probability and the observed share of events, in up to ten groups."""
        self._require_probabilities()
        return self._stacked(self.groups)

    def _require_probabilities(self) -> None:
        if not all(self.groups):
            raise OptionError(
                f"Calibration needs probabilities, but the scores of {self.subject} go outside 0 "
                "to 1. Fit a logistic glm to them, and judge that."
            )

    def _tidy(self) -> Columns:
        columns = {name: np.array([x[name] for x in self.figures]) for name in self.figures[0]}
        return {"class": self.classes, **columns}

    def glance(self) -> dict[str, Cell]:
        """Of several curves, only the areas and the Brier score are given, as means."""
        one = len(self.classes) == 1
        figures = dict(self.figures[0]) if one else dict.fromkeys(self.figures[0], math.nan)
        for name in {"auc", "average_precision", "brier", "auc_against", "difference"} & {*figures}:
            figures[name] = float(
                np.mean([x[name] for x in self.figures if x["n_events"]] or np.nan)
            )
        return {
            **self._about_rows(),
            "event": f"{self.response} = {self.classes[0]}" if one else None,
            **{name: cell(value) for name, value in figures.items()},
        }

    def _page(self) -> Page:
        return roc_display.page(self)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind == "calibration":
            self._require_probabilities()
        return [roc_display.chart(self, kind)]
