"""Surprise's similarities and estimates. From the root of the checkout:

pip install scikit-surprise && python -m tests.reference.recommenders
"""

import json

import surprise

from tests.recommend.tables import tastes
from tests.support import REFERENCE

train, test = tastes()
rows = surprise.Dataset.load_from_df(
    train.to_pandas().iloc[:, :3], surprise.Reader(rating_scale=(1, 5))
)
ratings, biases = rows.build_full_trainset(), {"reg_u": 5, "reg_i": 5}
KINDS = {"baseline": surprise.KNNBaseline, "mean": surprise.KNNWithMeans, "none": surprise.KNNBasic}


def estimates(model):
    """Surprise falls back in other ways, so a pair with no neighbours has none."""
    found = [model.predict(user, item) for user, item, *_ in test.rows()]
    return [
        x.est if x.details.get("actual_k", not x.details["was_impossible"]) else None for x in found
    ]


def case(method, similarity, center, shrinkage=0):
    name = "pearson_baseline" if similarity == "baseline" else similarity
    measure = {
        "name": name,
        "user_based": method == "user",
        "min_support": 4,
        "shrinkage": shrinkage,
    }
    model = KINDS[center](k=6, sim_options=measure, bsl_options=biases, verbose=False).fit(ratings)
    inner = ratings.to_inner_uid if method == "user" else ratings.to_inner_iid
    options = {"method": method, "similarity": similarity, "center": center, "shrinkage": shrinkage}
    return {
        "options": options | {"neighbours": 6, "min_overlap": 4},
        "estimates": None if shrinkage else estimates(model),
        "similarities": {
            x: model.sim[inner(4), inner(x)] for x in train[method].unique() if x != 4
        },
    }


SETTINGS = [
    ("baseline", "baseline"),
    ("pearson", "mean"),
    ("cosine", "none"),
    ("pearson", "baseline"),
]
stored = {
    "neighbours": [
        case(method, *setting)
        for method in ("user", "item")
        for setting in (*SETTINGS, ("baseline", "baseline", 100))
    ],
    "baseline": estimates(surprise.BaselineOnly(biases, verbose=False).fit(ratings)),
}
(REFERENCE / "recommenders.json").write_text(json.dumps(stored) + "\n")
