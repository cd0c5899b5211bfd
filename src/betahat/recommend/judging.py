"""Measuring recommenders on held-out ratings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.core.arrays import Csr, Floats, Ints, sums_by
from betahat.core.errors import OptionError, listed, suggestion
from betahat.core.numbers import number, percent
from betahat.core.options import as_number, require_choice, require_count, require_fraction
from betahat.core.threads import crunching
from betahat.core.values import Finding
from betahat.data.ids import several
from betahat.data.opening import open_source
from betahat.data.source import scattered
from betahat.numeric import sparse
from betahat.numeric.retrieval import DISCOUNTS, Discount, measures
from betahat.recommend import serving
from betahat.recommend.base import Base, Engine, presence
from betahat.recommend.quality import POPULAR, Quality
from betahat.recommend.settings import TITLES, Settings
from betahat.recommend.splitting import Held, other_ratings, split_off
from betahat.results.averages import average
from betahat.results.result import given_options, method_text

if TYPE_CHECKING:
    from betahat.recommend.model import Recommender

_RANKING = ("precision", "recall", "dcg", "ideal_dcg", "ndcg")
_LISTS_COMPARED, _RATERS_COMPARED, _FEWEST_USERS = 1_000, 10_000, 20
_SPLITS = {
    "user": "of each user's ratings",
    "random": "of the ratings, at random",
    "time": "of the ratings, the latest",
}


def judged(fit: "Recommender", test: Any, options: Mapping[str, Any]) -> Quality:
    k, split, relevant = options["k"], options["split"], options["relevant"]
    require_count("k", k)
    require_count("seed", options["seed"], 0)
    require_choice("split", split, (None, *_SPLITS))
    require_choice("discount", options["discount"], DISCOUNTS)
    contenders, ratings = _contenders(fit.base.settings, options["methods"]), fit.base.ratings
    if not ratings.matrix.nnz:
        raise OptionError("This recommender has no ratings to be measured by. Fit it with some.")
    if isinstance(test, Real):
        require_fraction("test", test)
        ratings, held = split_off(ratings, float(test), split or "user", options["seed"])
        scheme, inputs = f"{percent(float(test))} {_SPLITS[split or 'user']}", {}
    elif split is not None:
        raise OptionError(
            "The option split is for holding out a share, and a test table was given."
        )
    else:
        held, scheme, inputs = (
            other_ratings(ratings, open_source(test, ratings.keys)),
            "Another table",
            {"test": test},
        )
    judge = Judge(
        held,
        _least_relevant(fit.base, relevant),
        int(k),
        options["discount"],
        Base.of(ratings, fit.base.settings),
    )
    rows = {}
    with crunching(ratings.matrix.nnz):
        for name, settings in contenders.items():
            own = ratings is fit.base.ratings and settings is fit.base.settings
            rows[name] = judge.figures(
                fit.engine if own else serving.fitted(Base.of(ratings, settings), fit.catalogue)
            )
    given = ({} if inputs or test == 0.2 else {"test": test}) | given_options(fit.evaluate, options)
    estimates, errors = _table(list(rows.values()), rows[POPULAR])
    return Quality(
        methods=tuple(rows),
        estimates=estimates,
        std_errors=errors,
        k=int(k),
        discount=options["discount"],
        relevant=judge.least,
        scheme=scheme,
        n=int(held.users.size),
        n_users=int(judge.relevance[0].size),
        findings=(*held.findings, *_findings(judge)),
        library=fit.library,
        call=method_text(fit, "evaluate", inputs, given),
    )


def _contenders(own: Settings, methods: Any) -> dict[str, Settings]:
    """The recommender itself, any others, and popularity."""
    if not isinstance(methods, Mapping):
        names = [] if methods is None else several(methods)
        methods = {
            str(name): {"method": name} for name in names if name not in (own.method, POPULAR)
        }
    contenders, known = {own.method: own}, [field.name for field in fields(Settings)]
    for name, changes in methods.items():
        if not isinstance(changes, Mapping) or str(name) in (own.method, POPULAR):
            raise OptionError(
                "Each of methods must be a dict of options, under a name other than "
                f"'{own.method}' and '{POPULAR}', such as "
                "{'user 20': {'method': 'user', 'neighbours': 20}}."
            )
        for option in set(changes) - set(known):
            raise OptionError(
                f"A method has no option {option!r}.{suggestion(str(option), known)} They are "
                f"{listed(known, 20)}."
            )
        method = changes.get("method", name if name in TITLES else own.method)
        start = (
            own
            if method == own.method
            else Settings(method=method, limits=own.limits, seed=own.seed)
        )
        contenders[str(name)] = replace(start, **changes)
        contenders[str(name)].require_used()
    contenders.setdefault(POPULAR, Settings(method=POPULAR, limits=own.limits, damping=own.damping))
    return contenders


def _least_relevant(base: Base, given: Any) -> float | None:
    if given is not None and not (np.isfinite(as_number(given)) and base.ratings.rated):
        raise OptionError(
            "The option relevant must be a rating, and needs a column of them, but it is "
            f"{given!r}."
        )
    if given is not None or not base.ratings.rated:
        return None if given is None else float(given)
    values = base.ratings.matrix.data
    high = min(base.low + 0.75 * (base.high - base.low), float(np.quantile(values, 0.75)))
    return float(values[values >= high].min())


@dataclass(frozen=True)
class Judge:
    """An item is relevant to a user who rated it at `least`, or with None who has it at all."""

    held: Held
    least: float | None
    k: int
    discount: Discount
    base: Base

    @cached_property
    def relevance(self) -> tuple[Ints, Ints, Ints, Floats]:
        """The users with a relevant item; and each such item's list, position and gain."""
        held, least = self.held, self.least
        good = np.ones(held.users.size, bool) if least is None else held.values >= least
        users, lists = np.unique(held.users[good], return_inverse=True)
        gains = held.values[good] if least is not None and least > 0 else np.ones(lists.size)
        return users, lists, held.items[good], gains

    def known(self, users: Ints, items: Ints) -> tuple[Ints, Ints]:
        n_users, n_items = self.base.ratings.matrix.shape
        return np.where(users < n_users, users, -1), np.where(items < n_items, items, -1)

    def figures(self, engine: Engine) -> dict[str, Any]:
        """Each metric's value for each user, or else as its estimate and standard error."""
        held, (users, lists, items, gains) = self.held, self.relevance
        figures: dict[str, Any] = {}
        if self.base.ratings.rated:
            errors = serving.estimates(engine, *self.known(held.users, held.items))[0] - held.values
            mean_square, its_error = _mean_by_user(errors**2, held.users)
            rmse = float(np.sqrt(mean_square))
            figures = {
                "mae": _mean_by_user(np.abs(errors), held.users),
                "rmse": (rmse, its_error / (2 * rmse or 1)),
            }
        ranked = serving.lists(engine, self.known(users, items)[0], self.k).items
        own = measures(ranked, lists, items, gains, self.k, self.discount) if users.size else {}
        figures |= {name: own.get(name, np.empty(0)) for name in _RANKING}
        listed_share = np.unique(ranked[ranked >= 0]).size / len(self.base.ratings.items)
        figures["coverage"] = listed_share if users.size else np.nan, np.nan
        return figures | {
            "diversity": self._diversities(ranked[scattered(users.size, _LISTS_COMPARED)])
        }

    @cached_property
    def _raters(self) -> Csr:
        ratings = self.base.ratings
        return presence(ratings.matrix[scattered(len(ratings.users), _RATERS_COMPARED)].T.tocsr())

    def _diversities(self, ranked: Ints) -> Floats:
        """1 less the mean cosine of a list's items, by the users who have them."""
        sizes = (ranked >= 0).sum(axis=1)
        lists = sparse.from_rows(
            np.ones(sizes.sum()),
            ranked[ranked >= 0],
            np.append(0, sizes.cumsum()),
            self._raters.shape[0],
        )
        pairs = sparse.row_squares(lists @ self._raters) - lists @ sparse.row_squares(self._raters)
        return np.asarray(1 - pairs[sizes > 1] / (sizes * (sizes - 1))[sizes > 1]).clip(0, 1)


def _mean_by_user(values: Floats, users: Ints) -> tuple[float, float]:
    """The mean, and its standard error when a user's values go together."""
    mean, count = float(values.mean()), np.unique(users).size
    squares = np.square(sums_by(users, values - mean)).sum()
    return mean, float(
        np.sqrt(squares * count / (count - 1)) / values.size
    ) if count > 1 else np.nan


def _table(
    rows: list[dict[str, Any]], popular: dict[str, Any]
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    def summary(own: Any) -> tuple[float, float]:
        if isinstance(own, tuple):
            return own
        return (found := average(own))["estimate"], found["std_error"]

    rows = [row | {"ndcg_gain": row["ndcg"] - popular["ndcg"]} for row in rows]
    both = {name: np.array([summary(row[name]) for row in rows]).T for name in rows[0]}
    return {name: x[0] for name, x in both.items()}, {name: x[1] for name, x in both.items()}


def _findings(judge: Judge) -> Iterator[Finding]:
    held, ratings = judge.held, judge.base.ratings
    users, items = judge.known(held.users, held.items)
    cold = (np.append(ratings.user_counts, 0)[users] == 0) | (
        np.append(ratings.item_counts, 0)[items] == 0
    )
    if count := int(np.count_nonzero(cold)):
        yield Finding(
            "cold_start",
            f"In {count:,} of the {cold.size:,} test pairs, the user or the item has no training "
            "rating.",
            "They count in the figures, with whatever each method falls back on.",
            "note" if count < 0.25 * cold.size else "caution",
        )
    low, high = judge.base.low, judge.base.high
    beyond = np.count_nonzero((held.values < low) | (held.values > high)) * ratings.rated
    if beyond > 0.1 * held.values.size:
        yield Finding(
            "beyond_scale",
            f"{beyond:,} of the {held.values.size:,} test ratings are outside the scale, from "
            f"{number(low)} to {number(high)}, to which the estimates keep.",
            "Put both tables on one scale, or give recommender the option limits.",
        )
    if 0 < (judged := judge.relevance[0].size) < _FEWEST_USERS:
        message = f"The lists are judged by only {judged} of the users, so their figures are rough."
        yield Finding("few_users", message, "Choose between methods on more ratings.")
    if not judged:
        message = (
            f"No test rating is {number(judge.least or 0)} or more, so the lists cannot be judged."
        )
        yield Finding("nothing_relevant", message, "Lower the option relevant.")
