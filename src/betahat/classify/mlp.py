"""Neural networks with hidden layers, for classes and for numbers."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from betahat.classify.borrowed.features import most_rows
from betahat.classify.borrowed.model import FeatureModel, Training
from betahat.core.arrays import Array, Floats
from betahat.core.errors import FitError, OptionError
from betahat.core.numbers import number
from betahat.core.options import plain_options, require_count, require_number
from betahat.core.progress import report_share, report_stage, working
from betahat.core.threads import serial_blas
from betahat.core.values import Cell, Finding
from betahat.data.columns import Level
from betahat.data.opening import Data
from betahat.formula.holding import hold
from betahat.formula.response import Task, target_of

# Up to this many rows, every step uses them all. Above it, steps on small batches are quicker.
FULL_BATCH_ROWS = 5_000
MAX_WEIGHTS, MAX_UNITS = 5_000_000, 10_000


@plain_options
def mlp(
    formula: str,
    data: Data,
    *,
    hidden: int | Sequence[int] = 16,
    decay: float = 1.0,
    iterations: int | None = None,
    task: Task = None,
    scale: bool = True,
    positive: Level | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> "NeuralNetwork":
    """Fit a multilayer perceptron with tanh units (Ripley, 1996, chapter 5), like R's `nnet`.

    It minimises the sum over the rows of the log loss, or of half the squared error of the
    standardised response, plus `decay` times half the sum of the squared weights. The method is
    L-BFGS up to 5,000 rows, and Adam (Kingma and Ba, 2015) above that.

    Args:
        formula: The model in R's notation.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        hidden: The number of units in the hidden layer, or a list with a number for each layer.
        decay: The penalty on the weights. More gives a smoother model.
        iterations: The most passes over the rows: by default 5,000 for L-BFGS and 200 for Adam.
        task: "classification" or "regression". By default categories and a response of two
            values are classes.
        scale: Standardise the numeric predictors.
        positive: Which of two classes is the event. By default the later.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the starting weights and the order of the batches.

    >>> import betahat as bh
    >>> fit = bh.mlp("species ~ bill_length_mm + bill_depth_mm", bh.datasets.penguins())
    >>> fit.predict({"bill_length_mm": [38, 47], "bill_depth_mm": [19, 14]}).tolist()
    ['Adelie', 'Gentoo']
    """
    layers = _layers(hidden)
    require_number("decay", decay, zero=True)
    require_count("iterations", 1 if iterations is None else iterations)
    with working("Training the network"):
        source = hold("mlp", data, sample, seed, formula=formula, most=most_rows).source
        target = target_of(formula, source, task)
        training = Training.of(target, scale=scale, positive=positive, seed=seed)
        _require_feasible([training.x.shape[1], *layers, len(target.classes) or 1])
        y, centre, spread = training.standard_response(True)
        options = solver_options(y.size, layers, float(decay), iterations, int(seed))
        network = _trained(training.x, y, options)
    converged = network.n_iter_ < options["max_iter"]
    unfinished = Finding(
        "not_converged",
        f"The network was still improving when it reached the limit of {options['max_iter']:,} "
        "iterations.",
        "Raise iterations or decay, and keep scale=True.",
    )
    shared = training.fields(
        mlp,
        () if converged else [unfinished],
        hidden=layers[0] if len(layers) == 1 else list(layers),
        decay=decay,
        iterations=iterations,
        task=task,
        scale=scale,
        positive=positive,
        sample=sample,
        seed=seed,
    )
    return NeuralNetwork(
        weights=tuple(network.coefs_),
        biases=tuple(network.intercepts_),
        centre=centre,
        spread=spread,
        decay=float(decay),
        solver="Adam" if options["solver"] == "adam" else "L-BFGS",
        iterations=int(network.n_iter_),
        converged=bool(converged),
        **shared,
    )


def _layers(hidden: Any) -> tuple[int, ...]:
    sizes = hidden if isinstance(hidden, list | tuple) and hidden else [hidden]
    for size in sizes:
        require_count("hidden", size)
    return tuple(map(int, sizes))


def _require_feasible(sizes: Sequence[int]) -> None:
    weights, units = sum((a + 1) * b for a, b in pairwise(sizes)), sum(sizes[1:-1])
    if weights > MAX_WEIGHTS or units > MAX_UNITS:
        raise OptionError(
            f"The network would have {units:,} hidden units and {weights:,} weights, and the "
            f"limits are {MAX_UNITS:,} and {MAX_WEIGHTS:,}. Lower the option hidden."
        )


def solver_options(
    n: int, layers: tuple[int, ...], decay: float, iterations: int | None, seed: int
) -> dict[str, Any]:
    """The arguments of scikit-learn's estimator, for a table of `n` rows."""
    options = {"hidden_layer_sizes": layers, "activation": "tanh", "random_state": seed % 2**32}
    if n <= FULL_BATCH_ROWS:
        most = min(int(iterations or 5_000), 2**31 - 1)
        return options | {"solver": "lbfgs", "alpha": decay, "max_iter": most, "max_fun": 2**31 - 1}
    batch = min(max(n // 100, 200), 2_000)
    return options | {
        "solver": "adam",
        # scikit-learn applies the whole penalty to each batch.
        "alpha": decay * batch / n,
        "batch_size": batch,
        "learning_rate_init": 0.01 if max(layers) <= 64 else 0.002,
        "n_iter_no_change": 5,
        "max_iter": int(iterations or 200),
    }


def _trained(x: Floats, y: Array, options: dict[str, Any]) -> Any:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    network = (MLPRegressor if y.dtype.kind == "f" else MLPClassifier)(**options)
    with warnings.catch_warnings(), np.errstate(all="ignore"), serial_blas(), _watching(network):
        warnings.simplefilter("ignore")
        # scikit-learn swallows Ctrl-C with this warning, and would return a half-trained network.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            network.fit(x, y)
        except UserWarning:
            raise KeyboardInterrupt from None
        except ValueError as error:
            if "finite" not in str(error):
                raise
            raise FitError(
                "The network's weights overflowed. Keep scale=True, or lower the decay."
            ) from None
    return network


@contextmanager
def _watching(network: Any) -> Iterator[None]:
    """Report the passes that scikit-learn has made, since it has no way to call back."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(0.5):
            if done := getattr(network, "n_iter_", 0):
                report_stage(f"Training the network: pass {done} of at most {network.max_iter}")
                report_share(done / network.max_iter)

    threading.Thread(target=copy_context().run, args=(watch,), daemon=True).start()
    try:
        yield
    finally:
        finished.set()


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NeuralNetwork(FeatureModel):
    """Each layer's `weights` have a row for each input. Two classes share one output unit.

    `centre` and `spread` standardise a numeric response.
    """

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    centre: float
    spread: float
    decay: float
    solver: str
    iterations: int
    converged: bool

    _title: ClassVar[str] = "Neural network"

    def _answers(self, x: Floats, chances: bool) -> Floats:
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            x = x @ weights
            x += biases
            np.tanh(x, out=x)
        outputs = self.weights[-1].T @ x.T + self.biases[-1][:, None]
        if not self.classes:
            return self.centre + self.spread * outputs
        if len(self.classes) == 2:
            outputs = np.vstack([np.zeros_like(outputs), outputs])
        return np.vstack([outputs.argmax(axis=0), *(softmax(outputs, axis=0) if chances else ())])

    @property
    def _effort(self) -> int:
        return sum(x.size for x in (*self.weights, *self.biases))

    def _settings(self) -> dict[str, Cell]:
        return {
            "hidden": ", ".join(str(x.size) for x in self.biases[:-1]),
            "decay": self.decay,
            "n_weights": self._effort,
            "iterations": self.iterations,
            "converged": self.converged,
        }

    def _facts(self) -> list[tuple[str, str]]:
        sizes = " → ".join(map(str, [len(self.weights[0]), *(x.size for x in self.biases)]))
        ending = "converged" if self.converged else "stopped"
        return [
            ("Layers", f"{sizes}, with {self._effort:,} weights and decay {number(self.decay)}"),
            ("Method", f"{self.solver}, which {ending} after {self.iterations:,} iterations"),
        ]
