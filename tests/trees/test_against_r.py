import numpy as np
import pytest

import betahat as bh
from betahat.formula.response import response_frame
from betahat.trees import tree as tree_module
from tests.support import assert_close, case_name, reference, table


def complete(call):
    data = table(call["data"])
    frame = response_frame(call["formula"], data, as_classes=False)[0]
    return data[frame.without_terms().collect(lambda rows: [rows.index])[0]]


@pytest.mark.parametrize("case", reference("trees_rpart"), ids=case_name)
def test_a_tree_and_its_pruning_table_are_rparts(case, monkeypatch):
    monkeypatch.setattr(tree_module, "_dealt", lambda n, folds, seed: np.arange(n) % folds)
    call, data = case["call"], complete(case["call"])
    options = {name: x for name, x in call.items() if name not in ("data", "formula")}
    fit = bh.tree(call["formula"], data, **options)
    whole = fit.prune(cp=0)
    assert sorted(whole.rules()["n"]) == case["leaf_sizes"]
    predicted = whole.predict_proba(data)[:, 0] if fit.classes else whole.predict(data)
    assert_close(predicted[:30], case["predicted"], 1e-10, 1e-12)
    for name in ("cp", "splits", "error", "cv_error", "cv_std_error"):
        assert_close(fit.cp_table()[name], case[name], 1e-9, 1e-12, label=name)


@pytest.mark.parametrize("case", reference("trees_ranger"), ids=case_name)
def test_a_forest_is_level_with_ranger(case):
    formula, data = case["call"]["formula"], complete(case["call"])
    fit, fold = bh.forest(formula, data, trees=1000), np.arange(data.height) % 5
    truth, losses = fit.observed(fit.frame.source), np.empty(data.height)
    for k in range(5):
        model, held = bh.forest(formula, data.filter(fold != k)), fold == k
        guess = model.predict(data.filter(held))
        losses[held] = (
            guess != fit.labels(truth[held]) if fit.classes else (guess - truth[held]) ** 2
        )
    assert losses.mean() <= case["error"] + case["std_error"]
    assert fit.glance()["oob_error"] == pytest.approx(case["oob_error"], abs=case["std_error"])
    ours = {x.strip("`"): y for x, y in fit.importance().select("term", "importance").rows()}
    found = [ours[term] for term in case["terms"]]
    assert_close(found, case["importance"], 0, 0.15 * max(case["importance"]))
