"""The options that commands share: how to read the data, and where the result goes."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from betahat import datasets
from betahat.core.errors import OptionError
from betahat.core.output import all_or_nothing, is_among, writable
from betahat.core.progress import working

if TYPE_CHECKING:
    from betahat.data.source import Source

# What a command opens stays open until it has ended.
UNTIL_THE_END = ExitStack()
DataFile = Annotated[
    str,
    Parameter(
        help="A CSV, text, xlsx or Parquet file, a quoted pattern such as `'sales-*.csv'`, or one "
        f"of {', '.join(f'example:{name}' for name in datasets.NAMES)}."
    ),
]


@Parameter(name="*", group=Group("Reading the data", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """Options for a file that is ambiguous, or large.

    Args:
        separator: The character between cells, or none for a single column.
        decimal: The decimal mark.
        encoding: The text encoding, such as cp1252.
        sheet: A worksheet's name, or its number counted from 1.
        dates: Whether the day or the month comes first.
        sample: Use only this many rows, drawn at random.
        scheduler: The address of a Dask scheduler, whose workers are to do the work.
    """

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    dates: Literal["dmy", "mdy"] | None = None
    sample: int | None = None
    scheduler: str | None = None

    @property
    def beside(self) -> "Reading":
        """For a second table, which shares the first one's locale but not its layout."""
        return Reading(decimal=self.decimal, encoding=self.encoding, dates=self.dates)

    def open(self, data: str, *ids: str | None) -> "Source":
        from betahat.data.opening import open_file
        from betahat.data.workers import active_client, connected

        options: dict[str, Any] = asdict(self) | {"ids": ids}
        if address := options.pop("scheduler"):
            options["stream"] = True
            if not active_client():
                UNTIL_THE_END.enter_context(connected(address))
        if (name := data.removeprefix("example:")) != data:
            code = None if self.sample else f"bh.datasets.{name}()"
            return open_file(datasets.path(name), code, sample=self.sample)
        with working("Reading the file"):
            return open_file(data, **options)


@Parameter(name="*", group=Group("Output", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where the result goes.

    Args:
        json: Print glance, tidy and findings as JSON, in place of the summary.
        report: Write a self-contained HTML report to this file.
        plot: Write the figure to this PNG, SVG or PDF file.
        export: Write the tables to this Markdown (.md) or LaTeX (.tex) file.
        save: Save the result to this file, for `betahat predict` and `betahat show`.
    """

    json: bool = False
    report: Path | None = None
    plot: Path | None = None
    export: Path | None = None
    save: Path | None = None

    def deliver(
        self, inputs: "tuple[Path, ...]", compute: "Callable[[], Any]", augment: Path | None = None
    ) -> None:
        """Check the output paths before the work, then do it and write everything."""
        require_separate(inputs, self.report, self.plot, self.export, self.save, augment)
        result = compute()
        with all_or_nothing():
            if augment:
                from betahat.data.files.writer import write_file

                write_file(result.augment(), augment)
            if self.plot:
                result.plot(path=self.plot)
            if self.report:
                result.report(self.report)
            if self.export:
                result.export(self.export)
            if self.save:
                result.save(self.save)
        print(result.to_json() if self.json else result)


def fit_and_deliver(
    method: Callable[..., Any],
    formula: str,
    data: str,
    shared: Any,
    output: Output,
    reading: Reading,
    augment: Path | None = None,
    /,
    **options: Any,
) -> None:
    """Run a model's command. `shared` is a dataclass of more options."""
    source = reading.open(data)
    options |= asdict(shared) if shared else {}
    output.deliver(source.origin.files, lambda: method(formula, source, **options), augment)


def require_separate(inputs: tuple[Path, ...], *outputs: Path | None) -> None:
    """Refuse an output that would replace an input or another output."""
    taken = [*inputs]
    for path in filter(None, outputs):
        if is_among(path, taken):
            raise OptionError(
                f"'{path}' is already an input or an output of this command. Write to another file."
            )
        taken.append(writable(path))


READING, OUTPUT = Reading(), Output()
