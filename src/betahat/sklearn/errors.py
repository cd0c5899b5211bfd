"""Errors that are both betahat's and the built-in ones that scikit-learn expects."""

from collections.abc import Iterator
from contextlib import contextmanager

from betahat.core.errors import BetahatError, DataError, FitError, FormulaError, OptionError


class DataValueError(DataError, ValueError):
    pass


class DataTypeError(DataError, TypeError):
    pass


class FormulaValueError(FormulaError, ValueError):
    pass


class OptionValueError(OptionError, ValueError):
    pass


class FitValueError(FitError, ValueError):
    pass


_TWINS = {
    DataError: DataValueError,
    FormulaError: FormulaValueError,
    OptionError: OptionValueError,
    FitError: FitValueError,
}


@contextmanager
def as_value_errors() -> Iterator[None]:
    """Make each of our errors a ValueError too."""
    try:
        yield
    except BetahatError as error:
        twin = next((x for kind, x in _TWINS.items() if isinstance(error, kind)), None)
        if twin is None or isinstance(error, ValueError | TypeError):
            raise
        raise twin(*error.args).with_traceback(error.__traceback__) from None


@contextmanager
def as_data_errors() -> Iterator[None]:
    """Make what scikit-learn's checks of input raise a DataError too."""
    try:
        yield
    except ValueError as error:
        raise DataValueError(str(error)) from None
    except TypeError as error:
        raise DataTypeError(str(error)) from None
