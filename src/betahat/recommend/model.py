"""The result of `recommender`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from betahat.core.arrays import Floats, Ints, top_k
from betahat.core.charts import Chart
from betahat.core.errors import FitError, OptionError, quoted
from betahat.core.options import no_interval, require_count, require_flag
from betahat.core.progress import report_share, working
from betahat.core.values import Cell, Columns, Finding, Page
from betahat.data.ids import beside
from betahat.data.opening import Data, Frame, as_frame, frame_beside, open_source
from betahat.data.source import Source
from betahat.numeric.retrieval import Discount
from betahat.recommend import display, serving
from betahat.recommend.asking import listed_ids, new_person, pairs_table, places_of
from betahat.recommend.base import Base, Engine, People
from betahat.recommend.catalogue import Catalogue
from betahat.recommend.findings import FEATURELESS, about_items
from betahat.recommend.serving import FALLBACKS, NEW_ITEM, NEW_USER, Lists
from betahat.results.result import NOT_SAVED, Result, method_text, warn

if TYPE_CHECKING:
    from betahat.recommend.quality import Quality


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Recommender(Result):
    """A fitted recommender, which predicts, recommends and explains."""

    engine: Engine
    catalogue: Catalogue
    n_dropped: int
    sources: tuple[Source, ...] = field(default=(), metadata=NOT_SAVED)

    @property
    def base(self) -> Base:
        return self.engine.base

    def require_sound(self) -> None:
        if self.catalogue.title and len(self.catalogue.titles) != len(self.base.ratings.items):
            raise ValueError("The titles do not match the items.")

    def _source(self) -> Source | None:
        return self.sources[0] if self.sources else None

    def _require_other_file(self, path: Any) -> None:
        for source in self.sources or (None,):
            Result._require_other_file(replace(self, sources=(source,) if source else ()), path)

    def _estimated(self, table: Source, *, quiet: bool = False) -> dict[str, Any]:
        users, items, lacking = places_of(table, self.base.ratings)
        with working("Estimating"):
            values, flags = serving.estimates(self.engine, users, items)
        values[lacking], flags[lacking] = np.nan, 0
        new_users, new_items = (np.count_nonzero(flags & x) for x in (NEW_USER, NEW_ITEM))
        if (new_users or new_items) and not quiet:
            plain = "the baseline" if self.base.ratings.rated else "the item's popularity"
            message = (
                f"The user is unknown in {new_users:,} of the pairs and the item in {new_items:,}, "
                f"so they get {plain}."
            )
            warn(Finding("fallback", message, "The column fallback of details=True marks them."))
        return {"estimate": values, "fallback": display.texts(FALLBACKS[flags])}

    def predict(self, pairs: Any, *, details: bool = False) -> Any:
        """An array with each pair's rating, within the scale. Without ratings, a preference.

        A pair with an unknown user or item gets the baseline, with a warning.

        Args:
            pairs: A table with the columns of users and items, a list of (user, item), or one pair.
            details: Give the table with an `estimate` and a `fallback` column, and no warning.
        """
        require_flag("details", details)
        table = pairs_table(pairs, self.base.ratings)
        columns = self._estimated(table, quiet=details)
        return frame_beside(table, columns) if details else columns["estimate"]

    def prediction_columns(
        self, source: Source, *, interval: str | None = None, level: float = 0.95
    ) -> Columns:
        no_interval(interval)
        return self._estimated(source, quiet=True)

    def augment(self) -> Frame:
        """The table of ratings with the `estimate` of each, by the model that has seen them."""
        if not self.sources or self.base.ratings.wide or not self.base.ratings.matrix.nnz:
            raise FitError(
                "augment needs a table with a row for each rating, which this result does not "
                "have. Give such a table to predict."
            )
        return self.predict(self.sources[0], details=True)

    def _item_columns(self, places: Ints, columns: dict[str, Any]) -> dict[str, Any]:
        return display.beside_items(self.base.ratings.items, self.catalogue, places, columns)

    def recommend(
        self,
        user: Any = None,
        n: int = 10,
        *,
        ratings: Any = None,
        profile: Any = None,
        explain: bool = False,
    ) -> Frame:
        """The `n` best items that a user does not have yet, with their `score` and `rank`.

        With ratings there is also each one's `estimate`. An unknown user gets the most popular
        items, with a warning and a mark in the column `fallback`.

        Args:
            user: One id, or a list. By default every user. Lists for many have the user first.
            ratings: For a new person, a dict of ratings by item, or a list of items that they like.
            profile: For a new person and the method "content", a dict of the features they want.
            explain: Add each recommendation's `reason`.
        """
        require_count("n", n)
        require_flag("explain", explain)
        with working("Recommending"):
            if ratings is None and profile is None:
                return as_frame(self._for_users(user, n, explain), self.library)
            if user is not None:
                raise OptionError("Give either a known user, or a new one's ratings or profile.")
            person = new_person(self.base, self.catalogue, ratings, profile)
            found = serving.best_for(self.engine, person, min(n, len(self.base.ratings.items)))
            items = found.items[found.items >= 0]
            estimates = serving.pair_estimates(self.engine, person, 0 * items, items)
            columns = self._listed(found, *estimates, (lambda _: person) if explain else None)
        self._warn_unknown([] if found.known.all() else ["the new person"])
        return as_frame(columns, self.library)

    def _for_users(self, user: Any, n: int, explain: bool) -> dict[str, Any]:
        known = self.base.ratings.users
        if user is None and not len(known):
            raise OptionError(
                "This recommender has no users. Give a profile, or a new one's ratings."
            )
        codes, ids = (
            (np.arange(len(known)), known) if user is None else listed_ids(known.name, user)
        )
        users = codes if user is None else known.positions(ids)[codes]
        found = serving.lists(self.engine, users, n)
        rows, items = np.nonzero(found.items >= 0)[0], found.items[found.items >= 0]
        estimates = np.empty(0), np.zeros(items.size, np.int8)
        if self.base.ratings.rated:
            estimates = serving.estimates(self.engine, users[rows], items)  # type: ignore[assignment]

        def person(row: int) -> People:
            return self.base.people(users[row : row + 1])

        columns = self._listed(found, *estimates, person if explain else None)
        self._warn_unknown(ids.array[codes[~found.known]].tolist())
        if user is not None and (isinstance(user, str) or not np.iterable(user)):
            return columns
        own = known.array[users[rows]] if users.min(initial=0) >= 0 else ids.array[codes[rows]]
        return beside(known.name, own, columns)

    def _warn_unknown(self, users: list[Any]) -> None:
        if users and not self.base.ratings.matrix.nnz:
            raise OptionError(
                f"There is no profile for {quoted(users, 5)}. Give one with the option profile."
            )
        if users:
            message = (
                f"Nothing is known of the taste of {quoted(users, 5)}, so the most popular items "
                "are given."
            )
            warn(Finding("fallback", message, "Check the id, or give the option ratings."))

    def _listed(self, found: Lists, estimates: Floats, flags: Ints, person: Any) -> dict[str, Any]:
        rows, ranks = np.nonzero(found.items >= 0)
        items, known = found.items[rows, ranks], found.known[rows]
        columns: dict[str, Any] = {"score": found.scores[rows, ranks], "rank": ranks + 1}
        if self.base.ratings.rated:
            columns["estimate"] = estimates
        columns["fallback"] = display.texts(FALLBACKS[np.where(known, flags, NEW_USER)])
        if person:
            sentences: list[str] = []
            for row, item, own in zip(rows.tolist(), items.tolist(), known.tolist(), strict=True):
                report_share(len(sentences) / rows.size)
                reasons = self.engine.reasons(person(row), item) if own else None
                sentences.append(display.sentence(self.base, self.catalogue, reasons, item))
            columns["reason"] = display.texts(sentences)
        return self._item_columns(items, columns)

    def explain(self, user: Any, item: Any, n: int = 10) -> Frame:
        """The `n` neighbours, items or features with the largest `contribution` to a score."""
        require_count("n", n)
        ratings = self.base.ratings
        person = self.base.people(np.array([ratings.users.place_of(user)]))
        if (reasons := self.engine.reasons(person, ratings.items.place_of(item))) is None:
            raise OptionError(
                f"The method '{self.base.settings.method}' ranks the items in the same way for "
                "everyone. For each item's figures, use tidy."
            )
        order = top_k(np.abs(reasons.contributions), n)
        columns = {x: values[order] for x, values in reasons.details.items()}
        columns["contribution"] = reasons.contributions[order]
        if reasons.kind == "items":
            places = ratings.items.positions(reasons.who[order])
            return as_frame(self._item_columns(places, columns), self.library)
        return as_frame(reasons.who.beside(order, columns), self.library)

    def similar(self, item: Any = None, n: int = 10, *, user: Any = None) -> Frame:
        """The `n` items most like this one, or users most like that one, with their `score`."""
        from betahat.recommend.neighbours import Comparer

        require_count("n", n)
        ratings = self.base.ratings
        if (item is None) == (user is None):
            raise OptionError("Give similar either an item, or a user with the option user.")
        if user is None:
            own, counts = ratings.items.place_of(item), ratings.item_counts
            scores = self.engine.similar_items(own)
        else:
            own, counts = ratings.users.place_of(user), ratings.user_counts
            scores = (
                Comparer(self.base, True).with_one(own)
                if ratings.rated
                else self.base.similar_users(own)
            )
        scores = scores.round(12).clip(-1, 1) + 0.0
        scores[own] = np.nan
        best = np.lexsort((-counts, -scores))[: min(n, int(np.count_nonzero(~np.isnan(scores))))]
        columns = {"score": scores[best], "rank": np.arange(1, best.size + 1)}
        if user is None:
            return as_frame(self._item_columns(best, columns), self.library)
        return as_frame(ratings.users.beside(best, columns), self.library)

    def add_items(self, items: Data) -> "Recommender":
        """Another content-based recommender, which has these items too, or their new features."""
        if self.catalogue.attributes is None:
            raise OptionError(
                "Only the method 'content' can recommend an item that has no ratings."
            )
        ratings, catalogue = self.catalogue.extended(
            self.base.ratings, open_source(items, self.base.ratings.keys)
        )
        engine = serving.fitted(Base.of(ratings, self.base.settings), catalogue)
        call = method_text(self, "add_items", {"items": items}, {})
        findings = *(x for x in self.findings if x.code != FEATURELESS), *about_items(engine)
        return replace(self, engine=engine, catalogue=catalogue, call=call, findings=findings)

    def evaluate(
        self,
        test: Any = 0.2,
        *,
        split: Literal["random", "user", "time"] | None = None,
        methods: Any = None,
        k: int = 10,
        relevant: float | None = None,
        discount: Discount = "log2",
        seed: int = 0,
    ) -> "Quality":
        """Measure estimates and lists on held-out ratings, beside the popularity baseline.

        Args:
            test: A table of other ratings; or the share to hold out of a fresh fit to this one's.
            split: "user", the default, holds out that share of each user's ratings, "random" of
                all, and "time" the latest.
            methods: Other methods to fit to the same ratings: a list of names, or a dict of their
                options by any names.
            k: The length of the lists.
            relevant: The least rating that makes an item relevant. By default three quarters up the
                scale, or the upper quartile if that is lower.
            discount: "log2" divides by log2(rank + 1), and "original" leaves ranks 1 and 2 whole.
            seed: Fixes the split.
        """
        from betahat.recommend.judging import judged

        options = {"split": split, "methods": methods, "k": k, "relevant": relevant}
        with working("Evaluating"):
            return judged(self, test, options | {"discount": discount, "seed": seed})

    def glance(self) -> dict[str, Cell]:
        return display.figures(self.engine, self.n_dropped)

    def _tidy(self) -> Columns:
        return display.item_table(self.base, self.catalogue)

    def _page(self) -> Page:
        return display.page(self.engine, self.catalogue, self.n_dropped, self.findings)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        return [display.chart(self.base, self.catalogue)]
