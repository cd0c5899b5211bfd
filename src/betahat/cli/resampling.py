"""The commands that split the rows, cross-validate a method, or compare several."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, require_separate
from betahat.cli.regression import Formula
from betahat.cli.settings import options_of
from betahat.core.errors import OptionError
from betahat.core.output import all_or_nothing

if TYPE_CHECKING:
    from betahat.data.source import Source

Best = Annotated[
    Path | None, Parameter(help="Save the best model, fitted to all the rows, to this file.")
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Folds:
    """How the rows are dealt and the predictions judged.

    Args:
        folds: As many folds as rows is leave-one-out.
        repeats: How many times to deal the folds afresh.
        strata: A column to balance over the folds. By default the classes, if there are any.
        groups: A column whose rows must stay in one fold.
        metric: What to choose by: accuracy (the default), balanced_accuracy, auc, log_loss or
            brier; or for numbers rmse (the default), mae or r_squared.
        seed: Another seed gives other folds.
    """

    folds: int = 10
    repeats: int = 1
    strata: str | None = None
    groups: str | None = None
    metric: str | None = None
    seed: int = 0


FOLDS = Folds()


def split(
    data: DataFile,
    train_file: Path | None = None,
    test_file: Path | None = None,
    /,
    *,
    test: float = 0.25,
    strata: str | None = None,
    groups: str | None = None,
    seed: int = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Split the rows at random into a training and a test file, and show the class balance.

        betahat split example:penguins train.csv test.csv --strata species

    Args:
        train_file: Where to write the training rows.
        test_file: Where to write the test rows.
        test: The share of the rows to test on, or their number.
        strata: A column whose classes keep their shares in both files.
        groups: A column whose rows must all go to the same file.
        seed: Another seed gives another split.
    """
    from betahat.data.files.writer import write_file

    source, files = reading.open(data), [x for x in (train_file, test_file) if x]
    if len(files) == 1:
        raise OptionError("Name two files, one for the training rows and one for the test rows.")
    require_separate(source.origin.files, *files)
    size = int(test) if test >= 1 and test.is_integer() else test
    result = bh.split(source, test=size, strata=strata, groups=groups, seed=seed)
    with all_or_nothing():
        for frame, file in zip(result, files, strict=False):
            write_file(frame, file)
        output.deliver((*source.origin.files, *files), lambda: result)


def _fitted(method: str, formula: str, source: "Source", options: dict[str, Any]) -> Any:
    from betahat.ensembles.named import procedure_named

    if method == "bagging":
        return bh.bagging(formula, source, **options)
    named = procedure_named("method", method.replace("-", "_"), formula, options)
    return named.changed(options).run(source)


def _deliver(
    result: Any, source: "Source", output: Output, best: Path | None, augment: Path | None = None
) -> None:
    require_separate(source.origin.files, best, augment, output.report, output.plot, output.save)
    with all_or_nothing():
        found = result()
        if best:
            found.best.save(best)
        output.deliver(source.origin.files, lambda: found, augment)


def cross_validate(
    method: str,
    formula: Formula,
    data: DataFile,
    /,
    *,
    option: list[str] | None = None,
    folds: Folds = FOLDS,
    best: Best = None,
    augment: Path | None = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Estimate how well a method predicts unseen rows, and tune its options.

        betahat cross-validate knn "species ~ . - island" example:penguins --option k=1,5,25

    Args:
        method: lm, glm, logistic, step, multinom, lda, qda, naive-bayes, knn, svm, mlp, tree,
            forest, bagging, adaboost, boost, gam, loess, ppr or nls.
        option: One of the method's options as NAME=VALUE, or NAME=A,B,C to try each. Repeatable.
        augment: Write the data, with each row's held-out prediction, to this file.
    """
    source, options = reading.open(data), options_of(option or [])
    grid = {name: values for name, values in options.items() if len(values) > 1}

    def compute() -> Any:
        fit = _fitted(method, formula, source, {name: x[0] for name, x in options.items()})
        return bh.cross_validate(fit, grid=grid or None, **asdict(folds))

    _deliver(compute, source, output, best, augment)


def compare(
    formula: Formula,
    data: DataFile,
    /,
    *,
    methods: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    folds: Folds = FOLDS,
    best: Best = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Try the methods that suit the response on the same folds, and rank them.

        betahat compare "species ~ ." example:penguins --methods lda naive-bayes knn

    Args:
        methods: The methods to try. By default, all that suit the response and the table's size.
    """
    source, names = reading.open(data), methods and ",".join(methods).replace("-", "_").split(",")
    _deliver(
        lambda: bh.compare(formula, source, methods=names, **asdict(folds)), source, output, best
    )


COMMANDS: list[Any] = [split, cross_validate, compare]
