"""The commands that classify by a density for each class."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, require_separate
from betahat.cli.regression import Formula
from betahat.core.errors import OptionError
from betahat.core.output import all_or_nothing

if TYPE_CHECKING:
    from betahat.data.source import Source


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Classes:
    """The options of lda, qda and naive-bayes.

    Args:
        priors: `equal`, probabilities in class order such as `0.3,0.7`, or by name such as
            `no=0.3,yes=0.7`. By default, the classes' shares of the rows.
        positive: Of two classes, the event. By default the later one.
        augment: Write the data, with the predicted classes and probabilities, to this file.
    """

    priors: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    augment: Path | None = None

    @property
    def options(self) -> dict[str, Any]:
        return {"priors": _priors(self.priors), "positive": self.positive}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Judging:
    """The options of lda and qda.

    Args:
        leave_one_out: Write each row's class, as predicted from all the other rows, to this file.
        check: Also check whether the classes share one covariance matrix.
    """

    leave_one_out: Path | None = None
    check: bool = False


CLASSES, JUDGING = Classes(), Judging()


def _priors(text: str | None) -> str | list[float] | dict[str, float] | None:
    if text is None or text == "equal":
        return text
    items = [item.rpartition("=") for item in text.split(",")]
    try:
        if any(sign for _, sign, _ in items):
            return {name.strip(): float(value) for name, _, value in items}
        return [float(value) for _, _, value in items]
    except ValueError:
        raise OptionError(
            f"The option --priors must be like equal, 0.3,0.7 or a=0.3,b=0.7, but it is '{text}'."
        ) from None


def _discriminate(
    method: Callable[..., Any],
    formula: str,
    source: "Source",
    classes: Classes,
    judging: Judging,
    output: Output,
) -> None:
    def compute() -> Any:
        fit = method(formula, source, **classes.options)
        if judging.leave_one_out:
            from betahat.data.files.writer import write_file

            write_file(fit.leave_one_out(), judging.leave_one_out)
        return fit.with_check() if judging.check else fit

    files = (output.report, output.plot, output.save, classes.augment, judging.leave_one_out)
    require_separate(source.origin.files, *files)
    with all_or_nothing():
        output.deliver(source.origin.files, compute, classes.augment)


def lda(
    formula: Formula,
    data: DataFile,
    /,
    *,
    classes: Classes = CLASSES,
    judging: Judging = JUDGING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Classify by linear discriminant analysis.

    betahat lda "species ~ bill_length_mm + bill_depth_mm" example:penguins --check
    """
    _discriminate(bh.lda, formula, reading.open(data), classes, judging, output)


def qda(
    formula: Formula,
    data: DataFile,
    /,
    *,
    classes: Classes = CLASSES,
    judging: Judging = JUDGING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Classify by quadratic discriminant analysis.

    betahat qda "species ~ bill_length_mm + bill_depth_mm" example:penguins --priors equal
    """
    _discriminate(bh.qda, formula, reading.open(data), classes, judging, output)


def naive_bayes(
    formula: Formula,
    data: DataFile,
    /,
    *,
    classes: Classes = CLASSES,
    laplace: float = 1,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Classify by naive Bayes, from numeric and categorical columns.

        betahat naive-bayes "species ~ bill_length_mm + island" example:penguins

    Args:
        laplace: The count added to each cell of a categorical column's table.
    """
    source = reading.open(data)
    output.deliver(
        source.origin.files,
        lambda: bh.naive_bayes(formula, source, laplace=laplace, **classes.options),
        classes.augment,
    )


COMMANDS = [lda, qda, naive_bayes]
