"""The options of the commands that take columns in place of a formula."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from betahat.cli.analysis import saved
from betahat.cli.common import Output, Reading

if TYPE_CHECKING:
    from betahat.data.source import Source

ColumnNames = Annotated[
    list[str] | None,
    Parameter(consume_multiple=True, help="The columns to use, with commas or spaces between."),
]
Scale = Annotated[bool, Parameter(negative="--no-scale", help="Standardise the numeric columns.")]
Augment = Annotated[
    Path | None, Parameter(help="Write the data, with each row's result added, to this file.")
]


def split_names(columns: list[str] | None, source: "Source") -> list[str] | None:
    """Commas separate names, unless a column has them in its own."""
    return columns and [
        name
        for text in columns
        for name in ([text] if text in source else map(str.strip, text.split(",")))
    ]


def analyse(
    method: Callable[..., Any],
    data: str,
    output: Output,
    reading: Reading,
    augment: Path | None,
    /,
    *arguments: Any,
    **options: Any,
) -> None:
    """Run a command whose function takes the data first."""
    if data.endswith(".bh") and method.__name__ in ("kmeans", "choose_k", "pca"):
        vectors = saved(Path(data), "Vectors", "text vectorize")
        output.deliver((Path(data),), lambda: method(vectors, *arguments, **options), augment)
        return
    source = reading.open(data)
    options["columns"] = split_names(options.get("columns"), source)
    output.deliver(source.origin.files, lambda: method(source, *arguments, **options), augment)
