"""The public `recommender`."""

from dataclasses import fields
from typing import Any, Literal

import numpy as np

from betahat.core.errors import OptionError
from betahat.core.options import plain_options, require_choice, require_flag
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Finding
from betahat.data.documents import column_named
from betahat.data.opening import Data, open_source
from betahat.data.selection import Names
from betahat.formula.holding import require_room_for
from betahat.recommend.base import Base
from betahat.recommend.catalogue import read_catalogue
from betahat.recommend.findings import about_items, about_ratings
from betahat.recommend.model import Recommender
from betahat.recommend.ratings import Ratings
from betahat.recommend.reading import read_ratings
from betahat.recommend.serving import fitted
from betahat.recommend.settings import TITLES, Centre, Method, Settings, Similarity
from betahat.results.result import call_text, given_options, is_short

_OF_CONTENT = ("profiles", "features", "tags", "text", "scale", "language")


@plain_options
def recommender(
    data: Data,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    time: str | None = None,
    method: Method | None = None,
    items: Data | None = None,
    duplicates: Literal["last", "mean", "sum"] = "last",
    limits: tuple[float, float] | None = None,
    damping: float = 5,
    neighbours: int = 40,
    similarity: Similarity | None = None,
    min_overlap: int = 2,
    shrinkage: float = 100,
    center: Centre = "baseline",
    weighted: bool = True,
    factors: int | None = None,
    penalty: float | None = None,
    confidence: float = 2,
    iterations: int = 10,
    profiles: Data | None = None,
    features: Names = None,
    tags: Names = None,
    text: Names = None,
    scale: bool | None = None,
    language: str | None = None,
    seed: int = 0,
) -> Recommender:
    """Learn to estimate ratings and to recommend items.

    In R these are recommenderlab's UBCF, IBCF, ALS, ALS_implicit and POPULAR.

    Args:
        data: A row for each rating. Without `item`, a row for each user and a column for each
            item, with blanks. For "content" with no `items`, the table of items itself.
        user: The column of users.
        item: The column of items.
        rating: The column of ratings. Without it, each row only shows interest.
        time: The column that says when, for repeated ratings and for a split by time.
        method: By default "hybrid", or "implicit" without ratings.
        items: A row for each item, with its title, and for "content" its features.
        duplicates: Which of a user's ratings of one item counts.
        limits: The lowest and the highest possible rating. By default, those in the data.
        damping: A bias is shrunk as if it had this many more ratings, all at the mean.
        neighbours: The most neighbours in an estimate.
        similarity: Over the shared ratings. By default "baseline" with that centre, else "pearson".
        min_overlap: The fewest shared ratings that give a similarity.
        shrinkage: A similarity on n ratings is multiplied by (n - 1) / (n - 1 + shrinkage).
        center: What the neighbours' ratings are taken as deviations from.
        weighted: Weigh the neighbours by their similarity.
        factors: By default 15, or 32 for implicit feedback.
        penalty: The ridge penalty of the factors. By default it is chosen from the data.
        confidence: The extra weight of an item that a user has, in implicit feedback.
        iterations: The sweeps of alternating least squares.
        profiles: A row for each user, with the features that they want.
        features: The columns of `items` to use. By default all but ids and the title.
        tags: Columns to read as tags, such as "Action|Comedy".
        text: Columns to read as text, by TF-IDF.
        scale: Standardise numeric features. By default yes, unless they share one scale.
        language: That of the text.
        seed: Fixes the start of a factorisation.

    >>> import betahat as bh
    >>> table = {"user": ["Ana", "Binh", "Caio"], "Dune": [5, 5, 1], "Emma": [1, 2, 5]}
    >>> table |= {"Alien": [None, 5, 1], "Amélie": [None, 1, 4]}
    >>> bh.recommender(table, method="user", shrinkage=0).recommend("Ana")["item"].to_list()
    ['Alien', 'Amélie']
    """
    options = {name: value for name, value in locals().items() if name != "data"}
    require_choice("duplicates", duplicates, ("last", "mean", "sum"))
    require_choice("method", method, (None, *TITLES))
    require_flag("scale", scale is None or scale)
    of_content = [name for name in _OF_CONTENT if options[name] is not None]
    method = method or ("content" if of_content else None)
    if of_content and method != "content":
        raise OptionError(
            f"The option {of_content[0]} is for the method 'content', and not {method!r}."
        )
    with working("Reading the ratings"):
        source = open_source(data, (user, item))
        require_room_for("recommender", source)
        source.expect(x for x in (user, item, rating, time) if isinstance(x, str))
        listed, given = (
            None if x is None else open_source(x, (user, item)) for x in (items, profiles)
        )
        unrated = rating is None and (user is None or (given and str(user) not in source))
        if method == "content" and listed is None and unrated:
            names = (
                user or (given.names[0] if given else "user"),
                column_named(source, "item", item or source.names[0]),
            )
            ratings, n_dropped, listed = Ratings.none(*names), 0, source
            findings = [*source.origin.findings]
        else:
            ratings, n_dropped, findings = read_ratings(
                source, user, item, rating, time, duplicates
            )
        own: dict[str, Any] = {field.name: options[field.name] for field in fields(Settings)}
        usual = "hybrid" if ratings.rated and ratings.matrix.data.std() else "implicit"
        own["method"] = method or usual
        settings = Settings(**own)
        settings.require_used()
        ratings, catalogue = read_catalogue(ratings, listed, given, options, method == "content")
        with crunching(ratings.matrix.nnz):
            engine = fitted(Base.of(ratings, settings), catalogue)
    tables = [table for table in (listed, given) if table and table is not source]
    for name, table in ("items", listed), ("profiles", given):
        if options[name] is not None and table and not is_short(options[name]):
            options[name] = table if table.origin.path else np.empty(0)
    findings += [finding for table in tables for finding in table.origin.findings]
    if listed and not (catalogue.title or catalogue.attributes):
        message = "The table of items is not used, since it has no column 'title' or 'name'."
        remedy = "Rename the column of titles. To use its features, take the method 'content'."
        findings.append(Finding("items_unused", message, remedy))
    return Recommender(
        engine=engine,
        catalogue=catalogue,
        n_dropped=n_dropped,
        sources=(source, *tables),
        findings=(*findings, *about_ratings(engine.base), *about_items(engine)),
        library=source.library,
        call=call_text("recommender", source, **given_options(recommender, options)),
    )
