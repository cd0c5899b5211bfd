"""An ordinary call of every public function, and the ways to spoil its table and its options."""

import inspect
import math
import re
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np

import betahat as bh

N = 48
_WORDS = "good bad film book plot actor music slow great dull story ending".split()  # noqa: SIM905


def ordinary():
    """`y` is a number to predict, `count` a count, `pair` and `trio` classes, and `w` weights."""
    rng = np.random.default_rng(7)
    x, z = rng.uniform(1, 5, N), rng.normal(size=N)
    return {
        "y": 3 + 2 * np.sqrt(x) + z / 2 + rng.normal(size=N) / 3,
        "x": x,
        "z": z,
        "w": rng.integers(1, 4, N).astype(float),
        "count": rng.poisson(x).astype(float),
        "pair": np.where(x + 2 * rng.normal(size=N) > 3, "yes", "no").astype(object),
        "trio": rng.permutation(np.resize(["a", "b", "c"], N)).astype(object),
        "arm": np.resize(["old", "new"], N).astype(object),
        "words": np.array([" ".join(rng.choice(_WORDS, 6)) for _ in range(N)], object),
        "user": np.array([f"u{i // 6}" for i in range(N)], object),
        "item": np.array([f"i{j}" for _ in range(N // 6) for j in rng.permutation(9)[:6]], object),
    }


ORDINARY = ordinary()
NUMBERS = [name for name, values in ORDINARY.items() if values.dtype == float]


class Column(str):
    """Stands for the values of a column of the table."""


@dataclass(frozen=True)
class Table:
    """Stands for the table, or for some of its columns."""

    names: str = ""


class Call:
    """A function's name and its arguments, which may be a `Table`, a `Column` or other calls."""

    def __init__(self, function, /, **arguments):
        self.name, self.arguments = function, arguments

    @property
    def function(self):
        return attrgetter(self.name)(bh)

    @cached_property
    def columns(self):
        """The columns of the table that the call names."""
        found = set()
        for value in self.arguments.values():
            for x in value if isinstance(value, tuple) else [value]:
                found |= x.columns if isinstance(x, Call) else set(re.findall(r"\w+", repr(x)))
        return found & set(ORDINARY)

    @cached_property
    def ordinary(self):
        return self()

    def __call__(self, table=ORDINARY, /, **changes):
        return invoke(self.function, self.arguments, table, changes)


def _filled(value, table):
    if isinstance(value, Table):
        return {name: table[name] for name in value.names.split() or table}
    if isinstance(value, Column):
        return table[value]
    if isinstance(value, tuple):
        return tuple(_filled(x, table) for x in value)
    if isinstance(value, Call):
        return value.ordinary if table is ORDINARY else value(table)
    return value


def invoke(function, arguments, table, changes):
    given = {name: _filled(x, table) for name, x in arguments.items() if name not in changes}
    given |= changes
    fits = given.pop("fits", given.pop("results", ()))
    return function(*(fits if isinstance(fits, tuple) else (fits,)), **given)


def options(function):
    parameters = inspect.signature(function).parameters.values()
    return [x.name for x in parameters if x.kind != x.VAR_KEYWORD]


DATA = Table()


def _model(function, formula, **more):
    return Call(function, formula=formula, data=DATA, **more)


def _learners(function, **more):
    return {
        function: _model(function, "y ~ x + z + trio", **more),
        f"{function} of classes": _model(function, "pair ~ x + z + trio", **more),
    }


def _points(function, columns="y x z", **more):
    return Call(function, data=Table(columns), **more)


def _text(function, **more):
    return Call(f"text.{function}", data=Table("words pair"), column="words", **more)


def _recommender(method, **more):
    data = Table("user item y")
    return Call("recommender", data=data, user="user", item="item", method=method, **more)


_LINE, _SHORT = _model("lm", "y ~ x + z + trio"), _model("lm", "y ~ x")
_LOGISTIC, _LDA = _model("glm", "pair ~ x + z", family="binomial"), _model("lda", "pair ~ x + z")
_GAINS = {"gains": Column("x")}
_ERRORS = {"truth": Column("y"), "estimates": Column("x")}

# The call that has its function's own name is spoilt in the most ways.
CALLS = {
    "aa_test": Call("aa_test", data=DATA, metrics="y", splits=100),
    "ab_test": Call("ab_test", data=DATA, variant="arm", control="old", metrics=["y", "pair"]),
    "ab_test of ratios": Call(
        "ab_test", data=DATA, variant="arm", control="old", metrics=["y / x", "median(y)"]
    ),
    "ab_test by unit": Call(
        "ab_test", data=DATA, variant="pair", control="no", metrics="y ~ x", unit="words"
    ),
    "adaboost": _model("adaboost", "pair ~ x + z + trio", rounds=3, weights="w"),
    "anova": Call("anova", fits=(_LINE,)),
    "anova of two": Call("anova", fits=(_SHORT, _LINE)),
    "anova of a glm": Call("anova", fits=(_LOGISTIC,), type=2),
    "assign": Call("assign", ids=Column("user"), salt="trial"),
    **_learners("bagging", bags=3, weights="w"),
    "bagging of lines": _model("bagging", "y ~ x + z", model="lm", bags=3),
    "binom_test": Call("binom_test", x=3, n=10),
    "binom_test of a column": Call("binom_test", x="pair ~ 1", n=DATA),
    **_learners("boost", rounds=3, min_leaf=3, weights="w"),
    "chisq_test": _model("chisq_test", "pair ~ trio", weights="w"),
    "choose_k": _points("choose_k", max_k=3, references=3, starts=2),
    "compare": Call("compare", fits=(_SHORT, _LINE), folds=2),
    "compare of classes": Call("compare", fits=(_LDA, _LOGISTIC), folds=2),
    "confusion": Call("confusion", fit="pair ~ x", data=DATA, cutoff=3, weights="w"),
    "confusion of a fit": Call("confusion", fit=_LOGISTIC),
    "cor": _points("cor"),
    "cor of ranks": _points("cor", method="kendall"),
    "cross_validate": Call("cross_validate", fit=_LINE, folds=2),
    "cross_validate of classes": Call("cross_validate", fit=_LOGISTIC, folds=2),
    "dbscan": _points("dbscan"),
    "describe": _points("describe", "y x pair"),
    "describe by group": _points("describe", "y x pair", by="pair"),
    "diana": _points("diana", k=2),
    **_learners("forest", trees=5, weights="w"),
    "gam": _model("gam", "y ~ s(x, k=4) + z", weights="w"),
    "gam by gcv": _model("gam", "y ~ s(x, k=4) + z", method="gcv"),
    "gam of classes": _model("gam", "pair ~ s(x, k=4)", family="binomial"),
    "gam backfitted": _model("gam", "y ~ s(x) + z", method="backfit", weights="w"),
    "glm": _model("glm", "count ~ x + z + trio", family="poisson", weights="w"),
    "glm of classes": _LOGISTIC,
    "glm gaussian": _model("glm", "y ~ x + z", weights="w"),
    "glm gamma": _model("glm", "y ~ x + z", family="gamma", link="log"),
    "glm inverse gaussian": _model("glm", "y ~ x + z", family="inverse_gaussian", link="log"),
    "glm inverse link": _model("glm", "y ~ x + z", family="gamma", robust=True),
    "glm negative binomial": _model("glm", "count ~ z", family="negbin"),
    "hclust": _points("hclust", k=2),
    "hclust unscaled": _points("hclust", k=2, scale=False, linkage="ward"),
    "hclust of mixed columns": _points("hclust", "y x trio", k=2, distance="gower"),
    "information_value": _model("information_value", "pair ~ x + trio"),
    "kmeans": _points("kmeans", k=2, starts=2),
    "kmeans unscaled": _points("kmeans", k=2, starts=2, scale=False),
    "kmodes": _points("kmodes", "pair trio arm", k=2, starts=2),
    **_learners("knn"),
    "kprototypes": _points("kprototypes", "y x trio", k=2, starts=2),
    "lda": _LDA,
    "lm": _model("lm", "y ~ x + z + trio", weights="w"),
    "lm robust": _model("lm", "y ~ x * z", robust=True, standardize=True),
    "lm clustered": _model("lm", "y ~ x + z", cluster="user"),
    "lm of two responses": _model("lm", "cbind(y, z) ~ x"),
    "loess": _model("loess", "y ~ x", weights="w"),
    "loess robust": _model("loess", "y ~ x + z", family="symmetric", degree=1),
    "loglinear": _model("loglinear", "count ~ pair + trio"),
    "majority_error": Call("majority_error", voters=5, error=0.3),
    "mann_whitney": _model("mann_whitney", "y ~ pair"),
    "mann_whitney of values": Call("mann_whitney", formula=Column("y"), data=Column("x")),
    "mean_ci": _model("mean_ci", "y ~ pair"),
    "mean_ci of figures": Call("mean_ci", mean=4.0, sd=1.0, n=20),
    "mean_shift": _points("mean_shift", starts=5),
    **_learners("mlp", hidden=2, iterations=5),
    "multinom": _model("multinom", "trio ~ x + z", weights="w"),
    "naive_bayes": _model("naive_bayes", "pair ~ x + z + trio"),
    "nls": _model("nls", "y ~ a + b * sqrt(x)", weights="w"),
    "nls of a power": _model("nls", "y ~ a * x^b", start={"a": 5, "b": 0.3}, search=False),
    "pca": _points("pca"),
    "pca unscaled": _points("pca", scale=False),
    "power": Call("power", baseline=0.1, treatment=0.2),
    "power of means": Call("power", effect=1.0, sd=2.0, n=30),
    "power from data": Call("power", data=DATA, metric="y ~ x", lift=0.1),
    "ppr": _model("ppr", "y ~ x + z", terms=1, iterations=5, weights="w"),
    "prop_test": Call("prop_test", x=[3, 7], n=[10, 12]),
    "prop_test of columns": Call("prop_test", x="pair ~ arm", n=DATA),
    "qda": _model("qda", "pair ~ x + z"),
    "recommender": _recommender("hybrid", rating="y", factors=2),
    "recommender by user": _recommender("user", rating="y"),
    "recommender implicit": _recommender("implicit", rating="y", factors=2),
    "roc": Call("roc", fit="pair ~ x", data=DATA, weights="w"),
    "roc of a fit": Call("roc", fit=_LOGISTIC),
    "silhouette": _points("silhouette", "y x trio", labels="trio"),
    "split": Call("split", data=DATA, strata="pair"),
    "step": Call("step", fit=_LINE),
    **_learners("svm"),
    "t_test": _model("t_test", "y ~ pair"),
    "t_test of pairs": Call("t_test", formula=Column("y"), data=Column("x"), paired=True),
    "t_test of figures": Call("t_test", mean=[4.0, 5.0], sd=[1.0, 2.0], n=[20, 30]),
    **_learners("tree", folds=2, min_split=6, weights="w"),
    "tsne": _points("tsne", iterations=300),
    "vote": Call("vote", fits=(_LDA, _LOGISTIC)),
    "vote of numbers": Call("vote", fits=(_SHORT, _LINE)),
    "text.classifier": _text("classifier", label="pair"),
    "text.index": _text("index"),
    "text.sentiment": _text("sentiment"),
    "text.tokenize": _text("tokenize"),
    "text.topics": _text("topics", k=2, iterations=3),
    "text.topics by nmf": _text("topics", k=2, iterations=3, method="nmf"),
    "text.topics by lsa": _text("topics", k=2, method="lsa"),
    "text.vectorize": _text("vectorize"),
    **{f"metrics.{x}": Call(f"metrics.{x}", **_GAINS) for x in ("dcg", "ideal_dcg", "ndcg")},
    **{f"metrics.{x}": Call(f"metrics.{x}", **_ERRORS) for x in ("mae", "rmse")},
    "load": Call("load", path="model.bh"),
    "predict": Call("predict", model=_LINE, data=DATA, output="predictions.csv"),
    "model_table": Call("model_table", fits=(_SHORT, _LOGISTIC)),
    "report": Call("report", results=(Call("binom_test", x=3, n=10),), path="report.html"),
    "read": Call("read", path="table.csv"),
}

# The methods that users call, with the arguments that they need.
METHODS = {
    **{
        name: {}
        for name in """
        __repr__ glance tidy to_json check confint vcov augment path odds_ratios oob_predictions
        oob_curve inclusion agreement curve outline cp_table rules leave_one_out spans profile
        descriptions modes merges to_scipy loadings top_terms mixtures table by_class woe
        precision_recall calibration p_values segments over_time matrix cells drop_tests
        """.split()  # noqa: SIM905
    },
    **{
        name: {"new": DATA}
        for name in """
        predict predict_proba importance scores projections transform add similarity distances
        """.split()  # noqa: SIM905
    },
    "Recommender.predict": {"pairs": DATA},
    "partial_dependence": {"column": "x"},
    "partial_effect": {"term": "s(x)"},
    "prune": {"leaves": 2},
    "cut": {"k": 2},
    "groups": {"k": 2},
    "search": {"query": "good film"},
    "similar": {"document": 1},
    "Recommender.similar": {"item": "i1"},
    "recommend": {"user": "u1"},
    "TextClassifier.explain": {"text": "good film"},
    "Index.explain": {"query": "good film", "document": 1},
    "Recommender.explain": {"user": "u1", "item": "i1"},
    "Index.evaluate": {"queries": {"q": "good film"}, "judgments": {"q": [1, 2]}},
    "Recommender.evaluate": {"methods": ["baseline"]},
}


def methods(result):
    """Each method that the result has, with its arguments."""
    for key, arguments in METHODS.items():
        owner, _, name = key.rpartition(".")
        own = type(result).__name__
        suits = owner == own if owner else f"{own}.{name}" not in METHODS
        if suits and inspect.isfunction(getattr(type(result), name, None)):
            yield getattr(result, name), arguments


def rows(index):
    return {name: values[index] for name, values in ORDINARY.items()}


def _with_cells(name, place, value):
    column = ORDINARY[name].astype(object if isinstance(value, str) else ORDINARY[name].dtype)
    column[place] = value
    return ORDINARY | {name: column}


def scaled(names, factor):
    return ORDINARY | {name: ORDINARY[name] * factor for name in names.split()}


def _tables():
    yield from {
        "no rows": rows(slice(0)),
        "one row": rows(slice(1)),
        "two rows": rows([int(np.argmax(ORDINARY["pair"] == x)) for x in ("no", "yes")]),
        "five rows": rows(slice(5)),
        "one row repeated": rows([0] * N),
        "three rows repeated": rows([0, 1, 2] * (N // 3)),
        "y exactly a line": ORDINARY | {"y": 1 + 2 * ORDINARY["x"]},
        "z a copy of x": ORDINARY | {"z": ORDINARY["x"]},
        "pair set by x": ORDINARY | {"pair": np.where(ORDINARY["x"] > 3, "yes", "no")},
        "w zero in a level of trio": _with_cells("w", ORDINARY["trio"] == "c", 0),
        "w zero in a level of pair": _with_cells("w", ORDINARY["pair"] == "no", 0),
        "words empty": _with_cells("words", ..., ""),
    }.items()
    for name, values in ORDINARY.items():
        if name == "z":
            continue
        gap = math.nan if name in NUMBERS else None
        yield f"{name} constant", _with_cells(name, ..., values[0])
        yield f"{name} missing", _with_cells(name, ..., gap)
        yield f"{name} missing but once", _with_cells(name, slice(1, None), gap)
        if name not in NUMBERS:
            yield f"{name} constant but once", _with_cells(name, slice(1, None), "other")
            continue
        yield f"{name} zero", _with_cells(name, ..., 0)
        yield f"{name} zero but once", _with_cells(name, slice(1, None), 0)
        yield f"{name} as text", ORDINARY | {name: ORDINARY["trio"]}
        for value in (math.inf, 1e300, 1e130, 1e-300, -1.0, "five"):
            yield f"{name} once {value}", _with_cells(name, 3, value)


TABLES = dict(_tables())
# Powers of two change no digit. They are near 1e300, 1e130, 1e70 and their inverses.
SCALES = [
    (names, power)
    for names in ("x", "y x z", "y x z w")
    for power in (996, 432, 232, -232, -432, -996)
    if names == "y x z" or abs(power) != 232
]
# Scaling the other columns asks these calls another question, as when weights count cases.
_SCALE_ONLY_WITH = {
    **dict.fromkeys(("glm gamma", "glm inverse gaussian"), ("x",)),
    **dict.fromkeys(("confusion", "nls of a power"), ()),
    **dict.fromkeys(("glm", "multinom", "roc"), ("y x z",)),
    **dict.fromkeys(("hclust unscaled", "kmeans unscaled", "pca unscaled", "ppr"), ("y x z",)),
    **dict.fromkeys(("mann_whitney of values", "t_test of pairs"), ("y x z",)),
    **dict.fromkeys(("metrics.mae", "metrics.rmse"), ("y x z",)),
}


def scales_with(name):
    """The sets of columns whose units should change the answer's units and nothing else."""
    usual = ("x", "y x z", *["y x z w"] * ("w" in CALLS[name].columns))
    chosen = _SCALE_ONLY_WITH.get(name, usual)
    return [columns for columns in chosen if CALLS[name].columns & set(columns.split())]


VALUES = {
    **{repr(x): x for x in (None, "five", "", 2.5, True, math.nan, math.inf, -1, 0, 10**18)},
    "10**400": 10**400,
    "1e300": 1e300,
    "1e-300": 1e-300,
    "[]": [],
    "[1, 2]": [1, 2],
    "['five']": ["five"],
    "[None]": [None],
    "[[1]]": [[1]],
    "{'five': 1}": {"five": 1},
    "an array": np.array([1.0, 2.0]),
    "an object": object(),
}

# Figures that may rightly be missing with no finding: the sd of one value, a limit that the
# profile never reaches, the precision of no calls, Hedges' g of two pairs, and the like.
UNDEFINED = {
    "describe": ("mean", "sd", "min", "q1", "median", "q3", "max", "skewness"),
    "glm": ("conf_low", "conf_high"),
    "roc": ("precision",),
    "t_test": ("estimate", "conf_low", "conf_high"),
    "vote": ("agreement",),
}
