"""Every function at every stage, on tables of awkward shapes, to find the slow corners.

python -m benchmarks.sweep SHAPE [FUNCTION ...]    milliseconds of each stage, in Python
python -m benchmarks.sweep commands [FUNCTION ...]    seconds of the whole command

`growth` is the time of the fit over its time on a tenth of the rows, and `ratio` is the usual
peer's time over ours. Each figure is one run after a warm-up, or the best that fits in 0.2 s.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.sweep_peers import PEERS

SHAPES = {
    "small": {"rows": 100, "columns": 4},
    "wide": {"rows": 10_000, "columns": 300},
    "levels": {"rows": 200_000, "levels": 500},
    "skewed": {"rows": 200_000, "skewed": True},
    "missing": {"rows": 200_000, "missing": 0.08},
    "strings": {"rows": 200_000, "factors": 10},
}
STAGES = "fit", "print", "predict", "check", "plot", "report", "save", "load"


def table(rows, columns=8, factors=2, levels=4, skewed=False, missing=0.0):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((columns, rows))
    frame = {f"x{i}": np.round(np.exp(2 * v), 2) if skewed else v for i, v in enumerate(x)}
    signal = x[0] + np.sin(2 * x[1]) + x[2] * x[3] / 2
    for i in range(factors):
        count = 4 if i else levels
        codes = (
            np.minimum(rng.geometric(0.6, rows), 4) - 1 if skewed else rng.integers(0, count, rows)
        )
        frame[f"g{i}"] = np.char.add("level ", codes.astype(str))
        signal += np.cos(codes) / 2
    frame = pd.DataFrame(frame)
    frame = frame.mask(rng.random(frame.shape) < missing)
    y = signal + rng.standard_normal(rows)
    words = np.array([f"w{chr(97 + i % 26)}{i}x" for i in range(5_000)])
    return frame.assign(
        y=y,
        won=np.where(y > (2.5 if skewed else 0), "yes", "no"),
        kind=np.array(["low", "mid", "high"])[np.digitize(y, [-0.5, 1])],
        note=[" ".join(row) for row in words[rng.zipf(1.3, (rows, 12)) % 5_000].tolist()],
        user=rng.integers(0, rows // 20 + 5, rows),
        item=rng.zipf(1.2, rows) % (rows // 50 + 20),
    )


@dataclass
class Call:
    """`before` is what precedes the data. `rows` bounds the methods whose time is not linear."""

    before: str | None = None
    options: dict = field(default_factory=dict)
    rows: int = 10**9
    predictors: str = "xg"

    def arguments(self, frame):
        used = [name for name in frame if name[0] in self.predictors]
        options = {k: used if v is ... else v for k, v in self.options.items()}
        return [self.before.format(" + ".join(used))] if self.before else [], options


def columns(rows=10**9, predictors="x", **options):
    return Call(None, {"columns": ..., **options}, rows, predictors)


CALLS = {
    "describe": columns(predictors="xg"),
    "cor": columns(),
    "chisq_test": Call("kind ~ g0"),
    "lm": Call("y ~ {}"),
    "glm": Call("won ~ {}", {"family": "binomial"}),
    "multinom": Call("kind ~ {}"),
    "loglinear": Call("~ g0 * kind + g1 * kind"),
    "loess": Call("y ~ x0 + x1"),
    "gam": Call("y ~ s(x0) + s(x1) + g0"),
    "ppr": Call("y ~ {}", {"terms": 2}, predictors="x"),
    "nls": Call("y ~ a + b * x0 / (c + abs(x0))"),
    "lda": Call("kind ~ {}"),
    "qda": Call("kind ~ {}", predictors="x"),
    "naive_bayes": Call("kind ~ {}"),
    "knn": Call("kind ~ {}", rows=20_000),
    "svm": Call("won ~ {}", rows=5_000),
    "mlp": Call("won ~ {}", rows=20_000),
    "tree": Call("kind ~ {}"),
    "forest": Call("won ~ {}", {"trees": 20}),
    "adaboost": Call("won ~ {}", {"rounds": 10}),
    "boost": Call("won ~ {}", {"rounds": 50}),
    "bagging": Call("y ~ {}", {"bags": 5}, 50_000),
    "information_value": Call("won ~ {}"),
    "roc": Call("won ~ x0"),
    "confusion": Call("won ~ x0", {"cutoff": 0.5}),
    "split": Call(None, {"strata": "kind"}),
    "kmeans": columns(k=5, starts=3),
    "kmodes": columns(predictors="g", k=3, starts=1),
    "kprototypes": columns(predictors="xg", k=5, starts=1),
    "choose_k": columns(2_000, max_k=5, references=10),
    "hclust": columns(5_000),
    "diana": columns(3_000),
    "silhouette": columns(10_000, labels="kind"),
    "dbscan": columns(20_000),
    "mean_shift": columns(10_000),
    "pca": columns(),
    "tsne": columns(600),
    "t_test": Call("x0 ~ won"),
    "mean_ci": Call("x0 ~ g1"),
    "mann_whitney": Call("x0 ~ won"),
    "prop_test": Call("won ~ g1"),
    "binom_test": Call("won ~ 1"),
    "ab_test": Call(None, {"variant": "g1", "control": "level 0", "metrics": ["x0", "x1", "y"]}),
    "aa_test": Call(None, {"metrics": ["x0", "y"], "splits": 200}),
    "text.vectorize": Call(None, {"column": "note", "language": "en"}),
    "text.index": Call(None, {"column": "note", "language": "en"}),
    "text.classifier": Call(None, {"column": "note", "label": "won", "language": "en"}, 50_000),
    "text.sentiment": Call(None, {"column": "note", "language": "en"}),
    "text.topics": Call(None, {"column": "note", "language": "en", "k": 5}, 10_000),
    "recommender": Call(None, {"user": "user", "item": "item", "rating": "y"}),
}
# These start from a linear model of the table.
LATER = {"step": bh.step, "anova": bh.anova, "cross_validate": bh.cross_validate}


def timed(work):
    """The last answer, and the best time."""
    times = []
    while sum(times) < 0.2:
        began = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - began)
    return answer, min(times)


def once(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def fitted(name, frame):
    if name in LATER:
        return LATER[name](fitted("lm", frame))
    before, options = CALLS[name].arguments(frame)
    function = getattr(bh.text, name[5:]) if name.startswith("text.") else getattr(bh, name)
    return function(*before, frame, **options)


def stages(name, frame):
    small = frame[: max(len(frame) // 10, 100)]
    fitted(name, small)
    tenth = timed(lambda: fitted(name, small))[1]
    fit, seconds = timed(lambda: fitted(name, frame))
    work = {
        "print": lambda: str(fit),
        "predict": lambda: fit.predict(frame),
        "check": lambda: fit.check(),
        "plot": lambda: fit.plot().savefig(io.BytesIO()),
        "report": lambda: fit.report("report.html"),
        "save": lambda: fit.save("fit.bh"),
        "load": lambda: bh.load("fit.bh"),
    }
    times = [seconds] + [
        once(work[x]) if x not in ("predict", "check") or hasattr(fit, x) else np.nan for x in work
    ]
    ratio = np.nan
    if name in PEERS:
        PEERS[name](frame[:100])
        ratio = timed(lambda: PEERS[name](frame))[1] / seconds
    cells = [f"{1000 * x:9.1f}" for x in times] + [f"{x:9.2f}" for x in (seconds / tenth, ratio)]
    return "".join(cells).replace("nan", "   ")


def command(name, frame):
    before, options = CALLS[name].arguments(frame)
    frame.to_csv("table.csv", index=False)
    words = [*name.replace("_", "-").split("."), *before, "table.csv"]
    for option, value in options.items():
        for each in value if isinstance(value, list) else [value]:
            words += [f"--{option.replace('_', '-')}", str(each)]
    run = [sys.executable, "-m", "betahat", *words]
    return once(lambda: subprocess.run(run, check=True, capture_output=True))


def main(shape, *names):
    warnings.simplefilter("ignore")
    if shape == "commands":
        tables = [table(**SHAPES[own]) for own in ("small", "strings")]
        for name in names or CALLS:
            times = [command(name, frame[: CALLS[name].rows]) for frame in tables]
            print(f"{name:18}" + "".join(f"{x:9.2f}" for x in times), flush=True)
        return
    frame = table(**SHAPES[shape])
    print(f"{shape:18}" + "".join(f"{x:>9}" for x in (*STAGES, "growth", "ratio")))
    for name in names or [*CALLS, *LATER]:
        try:
            line = stages(name, frame[: CALLS.get(name, Call()).rows])
        except bh.BetahatError as error:
            line = f"refused: {error}"
        print(f"{name:18}{line}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in (*SHAPES, "commands"):
        sys.exit(f"{__doc__}\nThe shapes are {', '.join(SHAPES)}.")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(*sys.argv[1:])
