"""The least costs that the kmodes package finds. Run it from this folder."""

import json
from pathlib import Path

import pandas as pd
from kmodes.kmodes import KModes
from kmodes.kprototypes import KPrototypes

SHIPPED, SHARED = Path("../../src/betahat/datasets"), Path("../../../shared/data")
CASES = [
    ("house_votes", SHIPPED / "house_votes.csv", [], [f"V{i}" for i in range(1, 17)]),
    ("mixed", "mixed.csv", [], ["a", "b", "g", "h", "flag"]),
    ("mixed", "mixed.csv", ["x", "z", "y"], ["a", "b", "h"]),
    ("penguins", SHIPPED / "penguins.csv", ["bill_length_mm", "body_mass_g"], ["island", "sex"]),
    (
        "german_credit.csv",
        SHARED / "german_credit.csv",
        [],
        ["purpose", "savings", "job", "housing"],
    ),
    ("german_credit.csv", SHARED / "german_credit.csv", ["age", "amount"], ["purpose", "savings"]),
]

lines = []
for name, path, numeric, categorical in CASES:
    data = pd.read_csv(path)[numeric + categorical].dropna()
    data[numeric] = (data[numeric] - data[numeric].mean()) / data[numeric].std()
    costs = []
    for k in (2, 3, 5):
        if numeric:
            model = KPrototypes(k, gamma=1.5, n_init=10, random_state=0)
            model.fit(data.to_numpy(), categorical=list(range(len(numeric), data.shape[1])))
        else:
            model = KModes(k, init="Huang", n_init=20, random_state=0).fit(data.astype(str))
        costs.append(float(model.cost_))
    call = {"data": name, "columns": numeric + categorical} | ({"gamma": 1.5} if numeric else {})
    lines.append(json.dumps({"call": call, "k": [2, 3, 5], "cost": costs}))
Path("centres_modes.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
