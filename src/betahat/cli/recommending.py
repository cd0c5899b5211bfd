"""The commands that fit a recommender, and that use a saved one."""

import re
import sys
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import betahat as bh
from betahat.cli.analysis import Language, saved
from betahat.cli.columns import split_names
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading
from betahat.cli.settings import options_of
from betahat.cli.tables import LISTING, Listing
from betahat.core.errors import BetahatWarning, OptionError

Method = Literal["hybrid", "item", "user", "factors", "implicit", "content", "baseline", "popular"]
ModelFile = Annotated[Path, Parameter(help="A file written by `betahat recommender --save`.")]
Count = Annotated[int, Parameter(name=["--n", "-n"], help="The length of a list.")]
Many = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@Parameter(name="*", group=Group("Neighbours and factors", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The options of the collaborative methods.

    Args:
        damping: A bias is shrunk as if it had this many more ratings, all at the mean.
        neighbours: The most neighbours in an estimate.
        similarity: By default baseline with that centre, and otherwise pearson.
        min_overlap: The fewest shared ratings that give a similarity.
        shrinkage: A similarity on n ratings is multiplied by (n - 1) / (n - 1 + shrinkage).
        center: What the neighbours' ratings are taken as deviations from.
        weighted: Weigh the neighbours by their similarity.
        factors: By default 15, or 32 for implicit feedback.
        penalty: The ridge penalty of the factors. By default it is chosen from the data.
        confidence: The extra weight of an item that a user has, in implicit feedback.
        iterations: The sweeps of alternating least squares.
        seed: Fixes the start of a factorisation.
    """

    damping: float = 5
    neighbours: int = 40
    similarity: Literal["baseline", "pearson", "cosine", "adjusted"] | None = None
    min_overlap: int = 2
    shrinkage: float = 100
    center: Literal["baseline", "mean", "none"] = "baseline"
    weighted: Annotated[bool, Parameter(negative="--no-weighted")] = True
    factors: int | None = None
    penalty: float | None = None
    confidence: float = 2
    iterations: int = 10
    seed: int = 0


TUNING = Tuning()


def recommender(
    data: DataFile,
    /,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    time: str | None = None,
    method: Method | None = None,
    items: str | None = None,
    duplicates: Literal["last", "mean", "sum"] = "last",
    limits: tuple[float, float] | None = None,
    profiles: str | None = None,
    features: Many = None,
    tags: Many = None,
    text: Many = None,
    scale: Annotated[bool | None, Parameter(negative="--no-scale")] = None,
    language: Language = None,
    tuning: Tuning = TUNING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Learn from ratings. predict, recommend, similar and evaluate take what --save writes.

    Args:
        user: The column of users.
        item: The column of items. Without it, the table has a column for each.
        rating: The column of ratings. Without it, each row only shows interest.
        time: The column that says when, for repeated ratings and for a split by time.
        method: By default hybrid, or implicit without ratings.
        items: A table with each item's title, and for content its features.
        duplicates: Which of a user's ratings of one item counts.
        limits: The lowest and the highest possible rating.
        profiles: A table with the features that each user wants.
        features: The columns of the items to use. By default all but ids and the title.
        tags: Columns to read as tags.
        text: Columns to read as text.
        scale: Standardise numeric features. By default yes, unless they share one scale.
    """
    source = reading.open(data, user, item)
    listed, given = (reading.beside.open(x, user, item) if x else None for x in (items, profiles))
    options: dict[str, Any] = {"user": user, "item": item, "rating": rating, "time": time}
    options |= {"method": method, "duplicates": duplicates, "limits": limits, "scale": scale}
    options |= {"items": listed, "profiles": given, "language": language, **asdict(tuning)}
    for name, names in ("features", features), ("tags", tags), ("text", text):
        options[name] = split_names(names, listed or source)
    files = tuple(file for table in (source, listed, given) if table for file in table.origin.files)
    output.deliver(files, lambda: bh.recommender(source, **options))


def _model(path: Path) -> Any:
    return saved(path, "Recommender", "recommender")


def _pairs(settings: list[str] | None) -> dict[str, Any] | None:
    """Each NAME=VALUE, with a number if it is one."""
    pairs: dict[str, Any] = {}
    for setting in settings or ():
        name, equals, value = setting.rpartition("=")
        if not equals:
            raise OptionError(f"Write each as NAME=VALUE, and not '{setting}'.")
        # A comma before three digits could part thousands, so that stays text.
        value = re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", value)
        [pairs[name]] = options_of([f"x={value}"])["x"] if "," not in value else [value]
    return pairs or None


def recommend(
    model: ModelFile,
    /,
    *users: str,
    n: Count = 10,
    ratings: Many = None,
    profile: Many = None,
    explain: Annotated[bool | None, Parameter(negative="--no-explain")] = None,
    listing: Listing = LISTING,
) -> None:
    """List the best items that some users, or all, do not have yet.

    Args:
        users: Their ids. By default, every user.
        ratings: A new person's, each as ITEM=RATING, or only the items that they like.
        profile: A new person's, each as FEATURE=VALUE.
        explain: Give each reason. By default they are given for one person, and not for many.
    """
    liked = ratings and not any("=" in x for x in ratings)
    new = {"ratings": ratings if liked else _pairs(ratings), "profile": _pairs(profile)}
    user = users[0] if len(users) == 1 else list(users) or None
    reasons = bool(len(users) == 1 or ratings or profile) if explain is None else explain
    # A list has no findings, and no column that could show an item that was ignored.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BetahatWarning)
        listing.deliver(
            (model,),
            lambda: _model(model).recommend(user, n, **new, explain=reasons),
            "No item is left.",
        )
    for warning in caught:
        print(warning.message, file=sys.stderr)


def similar(
    model: ModelFile,
    item: str | None = None,
    /,
    *,
    user: str | None = None,
    n: Count = 10,
    listing: Listing = LISTING,
) -> None:
    """List the items that are most like one, or the users.

    Args:
        item: An item's id.
        user: A user's id, in place of an item's.
    """
    listing.deliver((model,), lambda: _model(model).similar(item, n, user=user), "None is like it.")


def explain(
    model: ModelFile, user: str, item: str, /, *, n: Count = 10, listing: Listing = LISTING
) -> None:
    """List the neighbours, rated items or features behind a user's score for an item.

    Args:
        user: A user's id.
        item: An item's id.
    """
    listing.deliver(
        (model,),
        lambda: _model(model).explain(user, item, n),
        "Nothing but the baseline is behind it.",
    )


def evaluate(
    model: ModelFile,
    data: str | None = None,
    /,
    *,
    test: float = 0.2,
    split: Literal["random", "user", "time"] | None = None,
    methods: Many = None,
    k: Annotated[int, Parameter(name=["--k", "-k"])] = 10,
    relevant: float | None = None,
    discount: Literal["log2", "original"] = "log2",
    seed: int = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Measure a recommender on held-out ratings, beside the popularity baseline.

    Args:
        data: A table of other ratings. Without it, some of the recommender's own are held out.
        test: The share to hold out.
        split: That share of each user's ratings, which is the default, of all, or the latest.
        methods: Other methods to fit to the same ratings.
        k: The length of the lists.
        relevant: The least rating that makes an item relevant.
        discount: log2 divides by log2(rank + 1), and original leaves ranks 1 and 2 whole.
        seed: Fixes the split.
    """
    if data and test != 0.2:
        raise OptionError("The option test is the share to hold out, and a test table was given.")
    fit = _model(model)
    source = reading.open(data, *fit.base.ratings.keys) if data else None
    options = {"split": split, "k": k, "relevant": relevant, "discount": discount, "seed": seed}
    names = methods and ",".join(methods).split(",")
    output.deliver(
        (model, *(source.origin.files if source else ())),
        lambda: fit.evaluate(source or test, methods=names, **options),
    )


COMMANDS = [recommender, recommend, similar, explain, evaluate]
