"""How a recommender and its answers are shown."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Ints, top_k
from betahat.core.charts import Axis, Bars, Chart, Line, Panel
from betahat.core.numbers import number, percent, row_count
from betahat.core.values import Cell, Facts, Finding, Page, Paragraph, Part, Table
from betahat.data.ids import Ids, beside
from betahat.documents.collection import term_panel
from betahat.numeric import sparse
from betahat.recommend.base import Base, Engine, Reasons
from betahat.recommend.catalogue import Catalogue
from betahat.recommend.settings import TITLES

_OPENINGS = {"items": "Because of", "users": "Liked by similar users:", "features": "For its"}
_NAMED, _SHOWN = 3, 10


def texts(values: Any) -> Array:
    """A column that is text even if all of it is missing."""
    return np.array(values, np.dtypes.StringDType(na_object=None))


def beside_items(
    ids: Ids, catalogue: Catalogue, places: Ints, columns: dict[str, Any]
) -> dict[str, Any]:
    if catalogue.title:
        columns = beside(
            catalogue.title, texts([catalogue.titles[i] for i in places.tolist()]), columns
        )
    return ids.beside(places, columns)


def sentence(base: Base, catalogue: Catalogue, reasons: Reasons | None, item: int) -> str:
    """Why an item is recommended. Where nothing personal speaks for it, that is its record."""
    ratings = base.ratings
    if reasons is not None:
        parts = reasons.contributions.copy()
        if reasons.kind == "items" and "rating" in reasons.details:
            # A dislike of its opposite does raise an item, but it makes a baffling reason.
            parts[reasons.details["similarity"] <= 0] = 0
            if (parts * (liked := reasons.details["rating"] >= base.mean) > 0).any():
                parts *= liked
        order = top_k(parts, min(_NAMED, int(np.count_nonzero(parts > 1e-9))))
        who = reasons.who[order]
        names = (
            catalogue.named(ratings.items, ratings.items.positions(who))
            if reasons.kind == "items"
            else who.texts
        )
        if "rating" in reasons.details:
            names = [
                f"{x} [{y:g}]" for x, y in zip(names, reasons.details["rating"][order], strict=True)
            ]
        if order.size:
            return f"{_OPENINGS[reasons.kind]} {'; '.join(names)}"
    count = ratings.item_counts[item]
    if not count:
        return "Nothing in the profile speaks for it"
    if not ratings.rated:
        return f"{count:,} of the {len(ratings.users):,} users have it"
    return f"Its mean rating is {number(base.item_means[item], 3)}, from {count:,} of the users"


def figures(engine: Engine, n_dropped: int) -> dict[str, Cell]:
    base, ratings = engine.base, engine.base.ratings
    n, shape = ratings.matrix.nnz, ratings.matrix.shape
    own: dict[str, Cell] = {
        "n": n,
        "n_dropped": n_dropped,
        "n_users": shape[0],
        "n_items": shape[1],
    }
    own |= {"density": n / max(shape[0] * shape[1], 1), "method": base.settings.method}
    if ratings.rated:
        own |= {"mean_rating": base.mean, "lowest": base.low, "highest": base.high}
    return own | engine.figures()


def item_table(base: Base, catalogue: Catalogue, count: int | None = None) -> dict[str, Any]:
    """The items, the most popular first."""
    counts = base.ratings.item_counts
    order = top_k(counts, count)
    columns: dict[str, Any] = {"users": counts[order]}
    if base.ratings.rated:
        columns["mean"] = np.where(counts, base.item_means, np.nan)[order]
        columns["bias"] = base.item_biases[order]
    return beside_items(base.ratings.items, catalogue, order, columns)


def page(engine: Engine, catalogue: Catalogue, n_dropped: int, findings: Sequence[Finding]) -> Page:
    base, ratings = engine.base, engine.base.ratings
    own: Any = figures(engine, n_dropped)
    n, sizes = own["n"], f"{own['n_items']:,} items"
    sizes = f"{own['n_users']:,} users and " * bool(own["n_users"]) + sizes
    facts = [("Size", sizes + f", with {percent(own['density'])} of the pairs known" * bool(n))]
    if ratings.rated:
        scale = (
            f"from {number(base.low)} to {number(base.high)}, with a mean of {number(base.mean, 3)}"
        )
        facts += [("Ratings", f"{row_count(n, n_dropped)}; {scale}")]
    elif n:
        facts += [("Pairs", row_count(n, n_dropped))]
    top = item_table(base, catalogue, _SHOWN)
    if not n:
        top.popitem()
    elif ratings.rated:
        # One bias near 0 would give them all its many decimals.
        name, biases = top.popitem()
        top[name] = biases.round(3 - round(np.log10(base.spread)))
    headers = {"users": "Users", "mean": "Mean rating", "bias": "Bias"}
    parts: list[Part] = [Facts("", [*facts, *engine.facts()])]
    parts += [Table("The most popular items" if n else "The first items", top, headers)]
    parts += [
        Paragraph("To see how it does on held-out ratings, beside popularity, use evaluate.")
    ] * bool(n)
    subtitle = f"{ratings.users.name} by {ratings.items.name}"
    lead = f"The recommender knows {sizes}."
    if n:
        lead += f" It has {percent(own['density'])} of their pairs to go on."
        lead += " How well it recommends is not measured here: evaluate does that."
    return Page(TITLES[base.settings.method], subtitle, parts, findings, lead)


def chart(base: Base, catalogue: Catalogue) -> Chart:
    ratings, panels = base.ratings, []
    if ratings.rated:
        values, counts = np.unique(ratings.matrix.data, return_counts=True)
        if values.size > 30 or np.diff(values).min(initial=np.inf) < np.ptp(values) / 100:
            counts, edges = np.histogram(ratings.matrix.data, 20)
            values = (edges[1:] + edges[:-1]) / 2
        bars = Bars(
            values,
            counts.astype(float),
            0.8 * np.diff(values).min(initial=base.high - base.low or 1),
        )
        panels.append(Panel("Ratings", Axis(str(ratings.rating)), Axis("Count"), [bars]))
    if ratings.matrix.nnz:
        lines = []
        for name, sizes in ("Items", ratings.item_counts), ("Users", ratings.user_counts):
            at = np.unique(np.linspace(0, sizes.size, 300).astype(int))
            shares = np.append(0, np.sort(sizes)[::-1].cumsum())[at] / sizes.sum()
            lines.append(Line(100 * at / sizes.size, 100 * shares, name))
        panels.append(
            Panel(
                "The long tail",
                Axis("% of items or users, the busiest first"),
                Axis("% of the ratings"),
                lines,
            )
        )
    if catalogue.attributes:
        sizes = sparse.column_sizes(catalogue.vectors)
        top = top_k(sizes, 2 * _SHOWN)
        names = [catalogue.attributes.names[i] for i in top]
        panels.append(
            term_panel("The commonest features", names, sizes[top].astype(float), "Items")
        )
    return Chart("The data", panels)
