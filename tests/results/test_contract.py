"""What every result promises. A new kind of result joins by adding itself to `EXAMPLES`."""

import dataclasses
import io
import json
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import betahat as bh
from tests.results.examples import EXAMPLES, answers, example
from tests.support import table

MIXED = table("mixed")
# These grow with the rows: they hold them, or a label or a node for each.
GROWING = (
    *(
        "knn",
        "svm",
        "loess",
        "backfit",
        "ppr",
        "gam_surface",
        "tree",
        "forest",
        "boost",
        "bagging_trees",
    ),
    *("kmeans", "kmodes", "kprototypes", "hclust", "diana", "silhouette"),
    *("tsne", "dbscan", "mean_shift"),
    "recommender",
    *("text_vectors", "text_index", "text_sentiment", "text_topics", "text_kmeans"),
)
FOREIGN_NAMES = {"p", "pvalue", "p.value", "se", "std.error", "coef", "lower", "upper", "t", "z"}


@pytest.fixture(params=EXAMPLES)
def name(request):
    return request.param


@pytest.fixture
def result(name):
    return example(name)


@pytest.fixture
def loaded(result, tmp_path):
    result.save(tmp_path / "result.bh")
    return bh.load(tmp_path / "result.bh")


def test_it_prints_with_its_findings(result):
    text = " ".join(str(result).split())
    assert str(result) == repr(result)
    assert not re.search(r"\bnan\b|np\.float|\bNone\b", text)
    assert "<table" in result._repr_html_()
    for finding in result.findings:
        assert re.fullmatch("[a-z_]+", finding.code)
        assert finding.message in text
        assert finding.remedy in text


def test_tidy_and_glance(name, result):
    tidy, glance = result.tidy(), result.glance()
    assert isinstance(tidy, pl.DataFrame)
    assert tidy.height
    assert not FOREIGN_NAMES & set(glance)
    assert glance["n"] > 0 <= glance["n_dropped"]
    assert all(type(value) in (int, float, str, bool, type(None)) for value in glance.values())
    from_pandas = EXAMPLES[name](MIXED.to_pandas()).tidy()
    assert isinstance(from_pandas, pd.DataFrame)
    assert (list(from_pandas), len(from_pandas)) == (tidy.columns, tidy.height)


def test_json_is_strict(result):
    document = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert list(document) == ["glance", "tidy", "findings"]
    assert list(document["tidy"][0]) == result.tidy().columns


def test_it_is_frozen_and_can_cross_processes(result):
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.findings = ()
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()


def test_its_call_reproduces_it(result):
    assert eval(result.call, {"bh": bh, "data": MIXED}).to_json() == result.to_json()


@pytest.mark.parametrize("which", ["result", "loaded"])
def test_it_plots_and_reports(result, loaded, which, tmp_path):
    subject = result if which == "result" else loaded
    figure = subject.plot()
    assert isinstance(figure, Figure)
    assert any(axes.has_data() for axes in figure.axes)
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    subject.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<img" in page
    assert not re.search(r"<script|(src|href)=\"(?!data:|#)", page)


def test_it_loads_whole(result, loaded):
    assert type(loaded) is type(result)
    assert str(loaded) == str(result)
    np.testing.assert_equal(answers(loaded), answers(result))


@pytest.mark.parametrize("name", [x for x in EXAMPLES if not x.startswith(GROWING)])
def test_a_saved_file_holds_no_rows(name, result, tmp_path):
    result.save(tmp_path / "few.bh")
    EXAMPLES[name](pl.concat([MIXED] * 10)).save(tmp_path / "many.bh")
    assert (tmp_path / "many.bh").stat().st_size < 1.5 * (tmp_path / "few.bh").stat().st_size


@pytest.mark.parametrize("name", [x for x in EXAMPLES if hasattr(example(x), "predict")])
def test_one_prediction_for_each_row_in_order(result):
    forward = result.predict(MIXED)
    assert isinstance(forward, np.ndarray)
    assert len(forward) == MIXED.height == result.augment().height
    backward = result.predict(MIXED.reverse())[::-1]
    if forward.dtype.kind == "f":
        np.testing.assert_allclose(backward, forward, rtol=1e-12)
    else:
        assert backward.tolist() == forward.tolist()
