"""One result of every kind, for the contract suite and the saved-model tests.

`python -m tests.results.examples` saves those that have no file yet in the current format.
"""

import json
from functools import cache
from pathlib import Path

import betahat as bh
from betahat.results.storage import FORMAT
from tests.classify import borrowed_examples, discriminant_examples
from tests.cluster import centre_examples, hierarchy_examples, projection_examples
from tests.curves import gam_examples, loess_examples, nls_examples, ppr_examples
from tests.documents import examples as documents
from tests.ensembles import examples as ensembles
from tests.evaluate import judging_examples, resampling_examples
from tests.experiments import classical_examples, online_examples
from tests.explore import examples as explore
from tests.recommend import examples as recommend
from tests.regression.categorical import examples as categorical
from tests.support import table
from tests.trees import boosting_examples
from tests.trees import examples as trees

SAVED = Path(__file__).with_name("saved")
EXAMPLES = {
    **explore.EXAMPLES,
    **categorical.EXAMPLES,
    **discriminant_examples.EXAMPLES,
    **borrowed_examples.EXAMPLES,
    **trees.EXAMPLES,
    **boosting_examples.EXAMPLES,
    **ensembles.EXAMPLES,
    **centre_examples.EXAMPLES,
    **hierarchy_examples.EXAMPLES,
    **projection_examples.EXAMPLES,
    **gam_examples.EXAMPLES,
    **loess_examples.EXAMPLES,
    **ppr_examples.EXAMPLES,
    **nls_examples.EXAMPLES,
    **classical_examples.EXAMPLES,
    **online_examples.EXAMPLES,
    **documents.EXAMPLES,
    **recommend.EXAMPLES,
    **judging_examples.EXAMPLES,
    **resampling_examples.EXAMPLES,
    "lm": lambda d: bh.lm("y ~ poly(x, 2) + ns(z, 3) + a * b + gappy + I(2 * gappy)", d),
    "lm_weighted": lambda d: bh.lm("y ~ scale(x) + ordered(k) + flag", d, weights="w", cluster="g"),
    "multivariate": lambda d: bh.lm("cbind(y, y2) ~ x + a", d, standardize=True),
    "step": lambda d: bh.step(bh.lm("y ~ x * a + z + k", d), scope="~ . + b", criterion="bic"),
    "step_glm": lambda d: bh.step(bh.glm("event ~ x + z + k", d, family="binomial"), keep=["z"]),
    "anova": lambda d: bh.anova(bh.lm("y ~ x * a", d), type=2),
    "anova_nested": lambda d: bh.anova(
        *(bh.glm(f"event ~ {x}", d, family="binomial") for x in ("x", "x + a"))
    ),
    "check": lambda d: bh.lm("cost ~ x + z + a", d).check(),
    "check_glm": lambda d: bh.glm("burst ~ x + z", d, family="poisson").check(),
    "lm_empty": lambda d: bh.lm("y ~ 1", d),
    "logistic": lambda d: bh.glm("b ~ y * x + h", d, family="binomial"),
    "grouped": lambda d: bh.glm(
        "cbind(successes, trials - successes) ~ x", d, family="quasibinomial"
    ),
    "poisson": lambda d: bh.glm("count ~ bs(x, 4)", d, family="poisson", offset="log(exposure)"),
    "negative_binomial": lambda d: bh.glm("burst ~ x + a", d, family="negative_binomial"),
    "gamma": lambda d: bh.glm("cost ~ x + cut(z, c(0, 5, 9))", d, family="gamma", robust=True),
}


@cache
def example(name):
    return EXAMPLES[name](table("mixed"))


def answers(result):
    """What a result says, as plain values."""
    said = json.loads(result.to_json())
    said["findings"] = [finding["code"] for finding in said["findings"]]
    if hasattr(result, "predict"):
        said["predict"] = result.predict(table("mixed")[:12]).tolist()
    return said


if __name__ == "__main__":
    folder = SAVED / f"format{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in EXAMPLES:
        if not (folder / f"{name}.bh").exists():
            example(name).save(folder / f"{name}.bh")
            (folder / f"{name}.json").write_text(json.dumps(answers(example(name))) + "\n")
