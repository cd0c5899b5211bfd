"""The judgements of classifiers that join the contract suite."""

import betahat as bh
from tests.support import table


def logistic(formula, data):
    return bh.glm(formula, data, family="binomial")


def judged(call):
    """The first two arguments of the call that the reference script describes."""
    data = table(call["data"])
    return logistic(call["formula"], data) if call.get("model") else call["formula"], data


EXAMPLES = {
    "confusion": lambda d: bh.confusion(logistic("event ~ x + gappy", d), cutoff=0.4),
    "confusion_classes": lambda d: bh.confusion(bh.multinom("a ~ y + x", d), d, weights="w0"),
    "confusion_columns": lambda d: bh.confusion("event ~ rare", d, weights="w", positive=0),
    "roc": lambda d: bh.roc(
        logistic("event ~ x + z", d), against=logistic("event ~ z", d), costs=(1, 3)
    ),
    "roc_classes": lambda d: bh.roc(bh.multinom("a ~ y + x", d), d),
    "roc_columns": lambda d: bh.roc("b ~ gappy", d, against="y", level=0.9),
    "information_value": lambda d: bh.information_value("event ~ x + a + h + gappy + k + g", d),
}
