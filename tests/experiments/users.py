import numpy as np
import polars as pl

# The true figures of the control.
TRUTH = {"revenue": 6.0, "orders / sessions": 0.2, "revenue ~ before": 6.0}


def users(n, seed=0, lift=0.0, share=0.5):
    """The variant b raises orders, and so revenue, by `lift`."""
    rng = np.random.default_rng(seed)
    treated, keenness = rng.random(n) < share, rng.gamma(2, 0.5, n)
    sessions = 1 + rng.poisson(2 * keenness)
    orders = rng.binomial(sessions, 0.2 * (1 + lift * treated))
    return pl.DataFrame(
        {
            "user_id": np.arange(n),
            "variant": np.where(treated, "b", "a"),
            "sessions": sessions,
            "orders": orders,
            "revenue": rng.gamma(4 * orders, 2.5),
            "before": sessions * 2 + rng.standard_normal(n),
            "country": rng.choice(["br", "es", "vn"], n),
            "day": rng.integers(10, size=n),
        }
    )
