"""scikit-learn's own checks, and parameters that follow the functions."""

import inspect
import subprocess
import sys

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

import betahat as bh
import betahat.sklearn as ours
from tests.sklearn.cases import EVERY, TABULAR, name

# The checks' tables are tiny and often separable, which the fits rightly warn of.
pytestmark = pytest.mark.filterwarnings(
    "ignore::betahat.BetahatWarning",
    "ignore::sklearn.exceptions.SkipTestWarning",
    "ignore:X .* feature names",
)


@pytest.mark.parametrize("kind", EVERY, ids=name)
def test_check_estimator(kind):
    results = estimator_checks.check_estimator(kind())
    assert sum(x["status"] == "passed" for x in results) > (40 if kind in TABULAR else 0)


@pytest.mark.parametrize("kind", TABULAR, ids=name)
def test_the_checks_of_names_that_check_estimator_leaves_out(kind):
    checks = ["dataframe_column_names_consistency"]
    if hasattr(kind, "transform"):
        checks += ["set_output_transform_pandas", "set_output_transform_polars"]
        checks += ["transformer_get_feature_names_out", "transformer_get_feature_names_out_pandas"]
        checks += ["global_output_transform_pandas", "get_feature_names_out_error"]
    for check in checks:
        getattr(estimator_checks, f"check_{check}")(name(kind), kind())


def test_parameters_are_the_options_of_the_function():
    options = dict(bh.forest.__kwdefaults__)
    for other in ("task", "positive", "sample"):
        del options[other]
    assert ours.ForestClassifier().get_params() == {"formula": None, **options}
    assert "family" not in ours.LogisticClassifier().get_params()
    assert inspect.signature(ours.KMeans).parameters["k"].default == 2
    assert repr(clone(ours.ForestRegressor(trees=7))) == "ForestRegressor(trees=7)"
    with pytest.raises(TypeError, match="no parameter 'n_estimators'"):
        ours.ForestRegressor(n_estimators=7)


@pytest.mark.parametrize("kind", EVERY, ids=name)
def test_every_parameter_is_described(kind):
    lines = kind.__doc__.splitlines()
    for parameter, default in kind().get_params().items():
        assert lines[lines.index(f"{parameter} : default={default!r}") + 1].startswith("    ")


def test_a_subclass_keeps_the_parameters():
    class Mine(ours.KMeans):
        pass

    assert clone(Mine(k=3)).fit([[0], [5], [5], [9]]).labels_.tolist() == [1, 0, 0, 2]


def test_betahat_alone_does_not_load_scikit_learn():
    code = "import sys, betahat; betahat.lm; assert 'sklearn' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
