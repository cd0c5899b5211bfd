"""The commands for bagging and voting."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading
from betahat.cli.regression import Formula
from betahat.cli.settings import options_of
from betahat.core.errors import OptionError

Positive = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def bagging(
    formula: Formula,
    data: DataFile,
    /,
    *,
    model: str = "tree",
    option: list[str] | None = None,
    bags: int = 100,
    weights: str | None = None,
    task: Literal["classification", "regression"] | None = None,
    positive: Positive = None,
    seed: int = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Average trees, or any other model, over bootstrap samples of the rows.

        betahat bagging "sex ~ . - year" example:penguins --model knn --option k=3 --bags 25

    Args:
        model: tree, lm, glm, logistic, step, multinom, lda, qda, naive-bayes, knn, svm, mlp,
            forest, adaboost, boost, gam, loess, ppr or nls.
        option: One of the model's options as NAME=VALUE, such as max-depth=4. Repeatable.
        bags: The number of bootstrap samples.
        weights: A column of weights, for a model that takes them.
        task: By default, categories and a response of two values are classes.
        positive: Which of two classes is the event. By default the later.
        seed: Another seed gives other samples.
    """
    options = {name: x[0] if len(x) == 1 else x for name, x in options_of(option or []).items()}
    own: dict[str, Any] = {"model": model.replace("-", "_"), "bags": bags, "weights": weights}
    own |= {"task": task, "positive": positive, "seed": seed}
    for name in options.keys() & {*own, "formula", "data"}:
        raise OptionError(f"'{name}' belongs to this command, so give it without --option.")
    own |= options
    source = reading.open(data)
    output.deliver(source.origin.files, lambda: bh.bagging(formula, source, **own))


def vote(
    *models: Path,
    method: Literal["majority", "average"] | None = None,
    weights: str | None = None,
    positive: Positive = None,
    data: str | None = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Combine saved models of one response by a majority or an average.

        betahat vote a.bh b.bh c.bh --data test.csv --save all.bh

    Args:
        models: Two or more files written by --save.
        method: By default a majority for classes, and the average for numbers.
        weights: A number for each model, with commas between them.
        positive: Which of two classes is the event. By default the first model's.
        data: A table on which to measure the models and their agreement.
    """
    from betahat.results.refitting import numbered

    try:
        numbers = None if weights is None else [float(x) for x in weights.split(",")]
    except ValueError:
        raise OptionError(
            f"The option weights must be numbers such as 2,1,1, but it is {weights!r}."
        ) from None
    source = None if data is None else reading.open(data)

    def compute() -> Any:
        fits = dict(zip(numbered([x.stem for x in models]), map(bh.load, models), strict=True))
        return bh.vote(fits, method=method, weights=numbers, positive=positive, data=source)

    output.deliver((*models, *(source.origin.files if source else ())), compute)


def majority_error(voters: int, error: float, /, *, json: bool = False) -> None:
    """Print the chance that a majority of independent voters is wrong.

        betahat majority-error 25 0.35

    Args:
        voters: The number of voters. A tie is settled by a coin.
        error: The chance that each one is wrong.
        json: Print glance, tidy and findings as JSON.
    """
    from betahat.render.json import result_json

    chance = bh.majority_error(voters, error)
    figures = {"voters": voters, "error": error, "majority_error": chance}
    columns = {name: [x] for name, x in figures.items()}
    print(result_json(figures, columns, ()) if json else f"{chance:.7g}")


COMMANDS: list[Any] = [bagging, vote, majority_error]
