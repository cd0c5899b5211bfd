"""Every public function gives a right answer or a BetahatError, whatever it is given."""

import inspect
import re
import signal
import traceback
import warnings
from contextlib import contextmanager

import numpy as np
import pytest

import betahat as bh
from betahat.results.result import Result
from tests.degenerate_cases import (
    CALLS,
    DATA,
    ORDINARY,
    SCALES,
    TABLES,
    UNDEFINED,
    VALUES,
    invoke,
    methods,
    options,
    scaled,
    scales_with,
)
from tests.support import assert_close, codes

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
FIRST = [name for name, call in CALLS.items() if name == call.name]
# A first call may have kernels to compile.
SECONDS = 60
REFUSED = object()


class Sweep:
    """Runs cases, and keeps whatever goes wrong under the label of its case."""

    def __init__(self):
        self.faults = []

    def attempt(self, label, work, /, *arguments, **keywords):
        try:
            with _time_limit(), warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                return work(*arguments, **keywords)
        except bh.BetahatError:
            pass
        except Exception:
            self.faults.append(f"{label}: {traceback.format_exc(-2)}")
        return REFUSED

    def require(self, holds, label, fault):
        if not holds:
            self.faults.append(f"{label} {fault}")

    def use(self, label, result, table):
        """The figures that each of a result's methods gives."""
        if not isinstance(result, Result):
            self.attempt(label, repr, result)
            return figures(result)
        return {
            f"{method.__name__}.{name}": values
            for method, arguments in methods(result)
            for name, values in figures(
                self.attempt(f"{label}, {method.__name__}", invoke, method, arguments, table, {})
            ).items()
        }

    def finish(self):
        assert not self.faults, "\n".join(self.faults)


@contextmanager
def _time_limit():
    def expire(*_):
        raise TimeoutError

    if not hasattr(signal, "SIGALRM"):
        yield
        return
    before = signal.signal(signal.SIGALRM, expire)
    signal.alarm(SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("degenerate")
    (path / "table.csv").write_text("a,b\n1,2\n3,4\n")
    CALLS["lm"].ordinary.save(path / "model.bh")
    return path


@pytest.fixture
def sweep(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return Sweep()


def figures(answer):
    """The numbers of an answer, as arrays by name."""
    if isinstance(answer, Result):
        return figures(answer.glance()) | figures(answer.tidy())
    if hasattr(answer, "schema"):
        answer = {x.name: x.to_numpy() for x in answer if x.dtype.is_numeric()}
    named = answer if isinstance(answer, dict) else {"": answer}
    arrays = {k: np.ravel(x) for k, x in named.items() if isinstance(x, float | int | np.ndarray)}
    return {name: x.astype(float) for name, x in arrays.items() if x.dtype.kind in "fiu"}


def tables_for(call):
    """The spoilt tables, but for those that spoil only a column that the call does not use."""
    unused = set(ORDINARY) - call.columns
    return {x: t for x, t in TABLES.items() if call.columns and x.split()[0] not in unused}


def test_every_public_function_has_a_call():
    public = {
        prefix + name
        for prefix, module in (("", bh), ("text.", bh.text), ("metrics.", bh.metrics))
        for name in module.__all__
        if inspect.isfunction(getattr(module, name))
    }
    assert public == set(FIRST)


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if call.columns])
def test_degenerate_tables(name, sweep):
    call = CALLS[name]
    usual = figures(call.ordinary)
    for label, table in tables_for(call).items():
        if name not in FIRST and not re.search(r"rows?$|constant$|1e\+130", label):
            continue
        result = sweep.attempt(label, call, table)
        sweep.use(label, result, table)
        if isinstance(result, Result) and not result.findings:
            for figure, x in sweep.attempt(label, figures, result).items():
                if figure in usual and figure not in UNDEFINED.get(call.name, ()):
                    known = np.isnan(usual[figure]).any() or not np.isnan(x).any()
                    sweep.require(known, label, f"has no {figure}, and no finding to say why")
    sweep.finish()


def _rescaled(values, usual, power):
    """Whether each value is the usual one times some power of the factor."""
    if values.shape != usual.shape:
        return False
    with np.errstate(all="ignore"):
        back = np.ldexp(values, np.arange(-8, 9)[:, None] * power // 2)
        return np.isclose(back, usual, 1e-3, 1e-9 * (abs(usual) < 1e-9), True).any(axis=0).all()


@pytest.mark.parametrize("name", [name for name in CALLS if scales_with(name)])
def test_extreme_units_rescale_the_answer_or_are_refused(name, sweep):
    call = CALLS[name]
    usual = sweep.use(name, call.ordinary, ORDINARY)
    for columns, power in SCALES:
        if columns not in scales_with(name):
            continue
        label, table = f"{columns} times 2**{power}", scaled(columns, 2.0**power)
        result = sweep.attempt(label, call, table)
        found = sweep.use(label, result, table)
        fresh = set(codes(result)) - set(codes(call.ordinary)) if isinstance(result, Result) else ()
        if "infinite_values" in fresh or "not_converged" in fresh:
            continue
        for figure in found.keys() & usual.keys():
            # These are logarithms or exponentials of something that rescales.
            if not re.search("log_|aic|bic|odds_ratios|brier", figure):
                same = _rescaled(found[figure], usual[figure], power)
                sweep.require(same, label, f"changes {figure} to {found[figure][:4]}")
    sweep.finish()


def _spoil_options(sweep, function, arguments):
    parameters = inspect.signature(function).parameters
    for option in options(function):
        numeric = re.fullmatch(
            r"(<class ')?(int|float|bool)('>| \| None)?", str(parameters[option].annotation)
        )
        for written, value in VALUES.items():
            label = f"{function.__name__}({option}={written})"
            result = sweep.attempt(label, invoke, function, arguments, ORDINARY, {option: value})
            if result is not REFUSED:
                sweep.attempt(label, repr, result)
                wrong = not isinstance(value, int | float | None) or written == "nan"
                sweep.require(not (numeric and wrong), label, "is accepted")


@pytest.mark.parametrize("name", [*FIRST, "glm negative binomial", "loess robust"])
def test_wrong_options(name, sweep):
    _spoil_options(sweep, CALLS[name].function, CALLS[name].arguments)
    sweep.finish()


def _distinct_methods():
    found = {}
    for call in CALLS.values():
        for method, arguments in methods(call.ordinary):
            found.setdefault(method.__func__, (method, arguments))
    return found.values()


def test_wrong_options_of_methods(sweep):
    for method, arguments in _distinct_methods():
        _spoil_options(sweep, method, arguments)
    sweep.finish()


@pytest.mark.parametrize("name", [*FIRST, "lm robust", "bagging of lines"])
def test_degenerate_new_data(name, sweep):
    call = CALLS[name]
    tables = tables_for(call) | {"huge": scaled("y x z", 2.0**996)}
    for method, arguments in methods(call.ordinary):
        for label, table in tables.items() if DATA in arguments.values() else ():
            if re.search(r"rows?$|missing$|inf|\+300|five|huge", label):
                sweep.attempt(f"{label}, {method.__name__}", invoke, method, arguments, table, {})
    sweep.finish()


@pytest.mark.parametrize("name", FIRST)
def test_numpy_scalars_act_as_plain_values(name, sweep):
    call, kinds = CALLS[name], {bool: np.bool_, int: np.int16, float: np.float64, str: np.str_}
    defaults = {k: x.default for k, x in inspect.signature(call.function).parameters.items()}
    given = {
        k: kinds[type(x)](x) for k, x in (defaults | call.arguments).items() if type(x) in kinds
    }
    assert repr(call(**given)) == repr(call.ordinary)


@pytest.mark.parametrize("name", FIRST)
def test_degenerate_results_save_and_have_charts(name, sweep):
    call = CALLS[name]
    for label, table in tables_for(call).items():
        if re.search(r"two rows|x constant|y once 1e\+130", label):
            result = sweep.attempt(label, call, table)
            if isinstance(result, Result):
                sweep.attempt(label, result._charts, None)
                result.save("saved.bh")
                assert repr(bh.load("saved.bh")) == repr(result), label
    sweep.finish()


@pytest.mark.parametrize(
    ("name", "label"), [("lm", "five rows"), ("tree", "two rows"), ("describe", "y missing")]
)
def test_degenerate_results_are_reported(name, label, tmp_path):
    CALLS[name](TABLES[label]).report(tmp_path / "report.html")
    assert "<table" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["lm", "glm", "tree", "boost", "adaboost"])
@pytest.mark.parametrize("cause", ["w", "response"])
def test_a_level_of_left_out_rows_counts_as_missing_in_the_training_data(name, cause):
    call, lone = CALLS[name], ORDINARY["trio"] == "c"
    response = call.arguments["formula"].split()[0]
    column, gap = ("w", 0) if cause == "w" else (response, None)
    table = ORDINARY | {column: np.where(lone, gap, ORDINARY[column]).tolist()}
    fit = call(table)
    expected = fit.predict(table | {"trio": np.where(lone, None, table["trio"])})
    np.testing.assert_array_equal(fit.predict(), expected)
    assert fit.augment()["trio"].to_list() == table["trio"].tolist()
    with pytest.raises(bh.BetahatError, match="has not seen"):
        fit.predict(table)


def test_the_standard_error_of_a_far_prediction_is_finite():
    fit = CALLS["lm"].ordinary
    found = fit.predict({"x": [1e300], "z": [0], "trio": ["a"]}, interval="confidence")
    assert_close(found["std_error"], [1e300 * fit.tidy()["std_error"][1]])
