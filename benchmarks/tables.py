"""The generated tables that the jobs run on."""

import numpy as np
import pandas as pd


def regression_table(n, numeric=20, levels=(10, 20), seed=0):
    """Standard normal columns x0, x1... and factors a, b...; y is linear in them and z logistic."""
    rng = np.random.default_rng(seed)
    columns = {f"x{i}": rng.standard_normal(n) for i in range(numeric)}
    eta = sum(x * rng.normal(scale=0.3) for x in columns.values())
    for name, count in zip("abcd", levels, strict=False):
        codes = rng.integers(count, size=n)
        columns[name] = pd.Categorical.from_codes(codes, [f"{name}{i:04}" for i in range(count)])
        eta = eta + rng.normal(scale=0.3, size=count)[codes]
    columns["y"] = eta + rng.standard_normal(n)
    columns["z"] = (rng.random(n) < 1 / (1 + np.exp(-eta))).astype(float)
    return pd.DataFrame(columns)


def curved_table(n, seed=0):
    """Standard normal columns x0 to x19; w is curved in five of them, and c says if it is high."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((20, n))
    w = np.sin(2 * x[0]) + x[1] ** 2 / 2 + np.abs(x[2]) + x[3] * x[4] + rng.normal(0, 0.5, n)
    return pd.DataFrame({**{f"x{i}": column for i, column in enumerate(x)}, "w": w, "c": w > 1.3})


def predictors(frame):
    return [name for name in frame.columns if name not in ("y", "z")]


def formula(response, frame):
    return f"{response} ~ {' + '.join(predictors(frame))}"


def dummy_matrix(frame):
    """The matrix that a peer without formulas needs, built as fast as NumPy allows."""
    numeric = [name for name in predictors(frame) if frame[name].dtype.kind == "f"]
    factors = [frame[x].astype("category").cat for x in predictors(frame) if x not in numeric]
    width = len(numeric) + sum(len(factor.categories) - 1 for factor in factors)
    matrix = np.empty((width, len(frame)))
    for row, name in enumerate(numeric):
        matrix[row] = frame[name].to_numpy()
    row = len(numeric)
    for factor in factors:
        levels = np.arange(1, len(factor.categories), dtype=factor.codes.dtype)
        np.equal(factor.codes.to_numpy(), levels[:, None], out=matrix[row : row + levels.size])
        row += levels.size
    return matrix.T


def blobs(n, seed=0, columns=16, centres=10, sd=5):
    """Normal clouds of equal size around centres that are uniform between -10 and 10."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-10, 10, (centres, columns))[rng.integers(centres, size=n)]
    return pd.DataFrame(x + rng.normal(0, sd, x.shape), columns=[f"x{i}" for i in range(columns)])
