"""tea-tasting's results. Run it from the root of the checkout."""

import json
from pathlib import Path

import tea_tasting as tt

from tests.experiments.users import users

METRICS = {
    "revenue": tt.Mean("revenue"),
    "orders / sessions": tt.RatioOfMeans("orders", "sessions"),
    "revenue ~ before": tt.Mean("revenue", "before"),
    "revenue / sessions ~ before": tt.RatioOfMeans("revenue", "sessions", "before"),
    "quantile(revenue, 0.9)": tt.Quantile(
        "revenue", 0.9, method="percentile", n_resamples=20_000, rng=0
    ),
}
NAMES = {
    "control": "control",
    "treatment": "treatment",
    "estimate": "effect_size",
    "conf_low": "effect_size_ci_lower",
    "conf_high": "effect_size_ci_upper",
    "lift_low": "rel_effect_size_ci_lower",
    "lift_high": "rel_effect_size_ci_upper",
}

metrics = []
for n, share in (4_000, 0.5), (30_000, 0.1):
    found = tt.Experiment(METRICS).analyze(users(n, 1, 0.1, share), control="a")
    for name, result in found.items():
        figures = {ours: getattr(result, theirs) for ours, theirs in NAMES.items()}
        metrics.append({"call": {"n": n, "share": share, "metric": name}, **figures})
lines = ",\n".join(map(json.dumps, metrics))
Path(__file__).with_name("online_metrics.json").write_text(f"[\n{lines}\n]\n")
