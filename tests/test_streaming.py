"""The methods that stream: the same answers as in memory, from summaries that do not grow."""

import io
import pickle
from functools import cache, reduce
from itertools import pairwise

import cloudpickle
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.cluster import colouring, components, decomposition, streamed
from betahat.core.charts import Tags
from betahat.data import batches
from betahat.data.columns import Block
from betahat.data.opening import open_source
from betahat.data.source import Source
from betahat.evaluate import matches
from betahat.experiments.online import repeats
from betahat.regression import drawn_rows
from tests.streaming_cases import CASES, assert_same, cuts, table
from tests.support import assert_close, codes

N = 3_000
FRAME = table(N)
pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")


@pytest.fixture(autouse=True)
def _nothing_is_small(monkeypatch):
    monkeypatch.setattr(batches, "CELLS_KEPT", 0)
    monkeypatch.setattr(streamed, "CELLS_HELD", 0)
    monkeypatch.setattr(streamed, "ROWS_SEARCHED", 1_000)
    monkeypatch.setattr(drawn_rows, "MOST_ROWS", 500)
    monkeypatch.setattr(components, "MOST_POINTS", 500)
    monkeypatch.setattr(colouring, "MOST_POINTS", 500)


class _Sender(cloudpickle.Pickler):
    def reducer_override(self, value):
        assert not isinstance(value, Source), "Work for another process refers to a source."
        return super().reducer_override(value)


def _sent(function):
    _Sender(file := io.BytesIO()).dump(function)
    return pickle.loads(file.getvalue())


class Remote(Source):
    """A frame in parts, as if on workers. `largest` is the most bytes that one pass gave back."""

    library = "pandas"

    def __init__(self, frame, edges=None):
        super().__init__(list(frame.columns))
        self._whole, self._edges, self.largest = frame, edges or cuts(len(frame)), 0
        self._parts = {a: open_source(frame[a:b]) for a, b in pairwise(self._edges) if a < b}

    @property
    def n_rows(self):
        return len(self._whole)

    def frame(self):
        return self._whole

    def types(self):
        return list(self._whole.dtypes)

    def _each(self, columns, work):
        work = _sent(work)
        for start, part in self._parts.items():
            for block in part.map(columns, lambda block: block):
                yield work(Block(start + block.start, block.size, block.columns))

    def _received(self, outcome):
        self.largest = max(self.largest, len(cloudpickle.dumps(outcome)))
        return outcome

    def map(self, columns, work):
        return iter(self._received(list(self._each(columns, work))))

    def fold(self, columns, summarise, merge):
        return self._received(reduce(_sent(merge), self._each(columns, summarise)))


@cache
def in_memory(name):
    return CASES[name](FRAME)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for i, (start, end) in enumerate(pairwise(cuts(N))):
        FRAME[start:end].to_parquet(folder / f"part{i}.parquet", index=False)
    return folder / "part*.parquet"


@pytest.mark.parametrize("kind", ["dask", "parquet", "remote"])
@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_that_in_memory(name, kind, files):
    edges = cuts(N)
    if kind == "dask":
        data = dd.from_map(lambda a, b: FRAME[a:b], edges[:-1], edges[1:], meta=FRAME[:0])
    else:
        data = files if kind == "parquet" else Remote(FRAME)
    assert not open_source(data).in_memory
    assert_same(in_memory(name), CASES[name](data))


@pytest.mark.parametrize("name", [name for name in CASES if name != "ab_test of units"])
def test_what_comes_back_does_not_grow_with_the_rows(name, monkeypatch, tmp_path):
    monkeypatch.setattr(matches, "MOST_COMPARED", 500)
    monkeypatch.setattr(repeats, "ROWS_COMPARED", 500)
    monkeypatch.setattr("betahat.regression.checks.errors._CELLS_FOR_EXACT_MOMENTS", 0)
    monkeypatch.setattr("betahat.regression.checks.evidence._ROWS_FOR_BINS", 500)
    monkeypatch.setattr("betahat.curves.additive.smooths._SAMPLE", 2_000)
    monkeypatch.setattr("betahat.curves.additive.checks._ROWS", 500)
    sizes = []
    for n in (8_000, 32_000):
        result = CASES[name](source := Remote(table(n)))
        result._report()
        for kind in set(result._plot_kinds) - {"path"}:
            result._charts(kind)
        result.save(tmp_path / "saved.bh")
        assert repr(bh.load(tmp_path / "saved.bh")) == repr(result)
        sizes.append(source.largest)
    assert sizes[1] < 1.3 * sizes[0]


def test_a_sampled_plot_names_the_same_extreme_rows():
    def tags(chart):
        layers = (x for panel in chart.panels for x in panel.layers if isinstance(x, Tags))
        return [sorted(layer.texts) for layer in layers]

    (whole,), (part,) = (CASES["lm"](x)._charts("residuals") for x in (FRAME, Remote(FRAME)))
    assert tags(part) == tags(whole)
    assert len(tags(part)) == 2
    assert "sample" in part.caption
    assert "sample" not in whole.caption


@pytest.mark.parametrize(
    ("name", "kind"), [("lm", "effects"), ("glm", "residuals"), ("pca", "biplot"), ("kmeans", "3d")]
)
def test_a_sampled_plot_says_so(name, kind):
    assert "sample of" in CASES[name](Remote(FRAME))._charts(kind)[0].caption


@pytest.mark.parametrize(
    ("small", "nested"),
    [("I(x + z)", True), ("x + offset(2 * z)", True), ("x + log(z)", False), ("x + last", False)],
)
def test_nesting_is_seen_down_to_one_row(small, nested):
    frame = FRAME.dropna().assign(last=lambda x: (x.index == N - 1) * 1.0)
    one, other = Remote(frame), Remote(frame, [0, 999, len(frame)])
    found = bh.anova(bh.lm(f"y ~ {small}", one), bh.lm("y ~ x + z + g", other))
    assert_same(bh.anova(bh.lm(f"y ~ {small}", frame), bh.lm("y ~ x + z + g", frame)), found)
    assert np.isnan(found.tidy()["p_value"].to_numpy(float)[1]) != nested


def test_a_wide_table_is_folded(monkeypatch):
    monkeypatch.setattr(decomposition, "NARROW", 2)
    found = bh.pca(source := Remote(FRAME), columns=["y", "x", "u", "v"])
    assert_close(found.std_devs, in_memory("pca").std_devs, 1e-9)
    assert source.largest < 8 * 4 * 2_100


def test_streamed_clusters_label_every_row_on_demand(tmp_path):
    fit, expected = CASES["kmeans"](Remote(FRAME)), in_memory("kmeans")
    assert isinstance(fit, streamed.StreamedPartition)
    assert_close(fit.labels, expected.labels, 0)
    assert fit.augment().equals(expected.augment())
    assert_close(fit.profile()["estimate"], expected.profile()["estimate"], 1e-9)
    widths = (bh.silhouette(x).glance()["silhouette"] for x in (fit, expected))
    assert next(widths) == pytest.approx(next(widths), abs=0.01)
    fit.save(tmp_path / "saved.bh")
    loaded = bh.load(tmp_path / "saved.bh")
    assert_close(loaded.predict(FRAME), expected.labels, 0)
    assert loaded.plot().axes
    for use in (lambda: loaded.labels, loaded.augment, loaded.predict):
        with pytest.raises(bh.BetahatError, match="no label for each row"):
            use()


def test_overlapping_clusters_settle_where_they_do_in_memory():
    rng = np.random.default_rng(0)
    centres = np.array([[0, 0], [3, 0], [0, 3]])[rng.choice(3, 20_000, p=[0.5, 0.3, 0.2])]
    frame = pd.DataFrame(centres + rng.normal(size=centres.shape), columns=["a", "b"])
    fit, expected = bh.kmeans(Remote(frame), 3, scale=False), bh.kmeans(frame, 3, scale=False)
    assert fit.glance()["within_ss"] == pytest.approx(expected.glance()["within_ss"], rel=1e-6)
    assert_close(fit.means, expected.means, 0, 5e-3)
    assert np.bincount(fit.labels)[1:].tolist() == fit.sizes.tolist()
    assert not codes(fit)


def test_rare_points_are_not_lost_with_the_sample():
    x = np.repeat([-1.0, 1.0], 10_000)
    x[[7, 15_000]] = 500, 0.01
    source = Remote(pd.DataFrame({"x": x}))
    assert bh.kmeans(source, 4).sizes.tolist() == [9_999, 9_999, 1, 1]
    with pytest.raises(bh.BetahatError, match="only 4 of the rows differ"):
        bh.kmeans(source, 5)


def test_a_small_streamed_table_is_clustered_in_memory(monkeypatch):
    monkeypatch.setattr(streamed, "CELLS_HELD", 10 * N)
    fit = bh.kmeans(Remote(FRAME), 5, columns=["x", "z"])
    assert_close(fit.members, bh.kmeans(FRAME, 5, columns=["x", "z"]).members, 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: bh.confusion("(y > median(y)) ~ (x > 0)", data),
        lambda data: bh.confusion("kind ~ ifelse(x > 0, 'high', 'other')", data),
        lambda data: bh.confusion(bh.lda("kind ~ x", FRAME[FRAME.kind != "low"]), data),
        lambda data: bh.confusion(bh.lda("won ~ x", FRAME), data, cutoff=0.3, positive="no"),
        lambda data: bh.confusion(bh.tree("won ~ x + g", FRAME[::2]), data),
        lambda data: bh.confusion(bh.forest("won ~ x + z", data, trees=5)),
        lambda data: bh.confusion(
            bh.vote(bh.lda("won ~ x", FRAME), bh.qda("won ~ z", FRAME)), data
        ),
        lambda data: bh.confusion(bh.glm("won ~ x", data, family="binomial", weights="w")),
        lambda data: bh.confusion(bh.lda("won ~ x + z", data), FRAME[:200]),
    ],
)
def test_confusion_of_other_models_and_rows(call):
    assert_same(call(FRAME), call(Remote(FRAME)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: bh.confusion("won ~ score", data), "holds scores such as"),
        (lambda data: bh.confusion("user_id ~ guess", data), "at least 20\\d different values"),
        (lambda data: bh.confusion("won ~ guess", data, weights="0 - (g == 'a')"), "row 2961"),
        (lambda data: bh.confusion(bh.lda("won ~ g", FRAME[:-40]), data), "row 2961"),
        (lambda data: bh.confusion("won ~ guess", data, weights="0 * z"), "None of the 3,000"),
    ],
)
def test_confusion_refuses_with_true_rows(call, message):
    with pytest.raises(bh.BetahatError, match=message):
        call(Remote(FRAME))


@pytest.mark.parametrize(
    ("training", "judged", "verdict"),
    [
        (slice(None), slice(None, None, -1), "training rows"),
        (slice(None), slice(2_000, 2_050), "training rows"),
        (slice(2_000), slice(1_500, None), "partly training rows"),
        (slice(2_000), slice(2_000, None), "held-out rows"),
    ],
)
def test_training_rows_are_recognised_from_a_sample(training, judged, verdict, monkeypatch):
    monkeypatch.setattr(matches, "MOST_COMPARED", 300)
    found = bh.confusion(
        bh.lda("won ~ x + z", Remote(FRAME[training])),
        Remote(FRAME[judged], [0, 20, len(FRAME[judged])]),
    )
    assert found.measured_on == verdict
    assert any("about" in x.message for x in found.findings) == verdict.startswith("partly")


def test_rows_that_are_alike_by_chance_are_not_training_rows(monkeypatch):
    monkeypatch.setattr(matches, "MOST_COMPARED", 500)
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"won": rng.integers(2, size=21_000), "x": rng.integers(10**5, size=21_000)}
    )
    fit = bh.lda("won ~ x", Remote(frame[:20_000]))
    assert bh.confusion(fit, frame[20_000:]).measured_on == "held-out rows"


@pytest.mark.parametrize("compared", [300, N])
def test_repeated_units_are_counted_as_in_memory(compared, monkeypatch):
    monkeypatch.setattr(repeats, "ROWS_COMPARED", compared)
    frame = FRAME.assign(arm=FRAME.arm.where(FRAME.index % 50 > 0, "new"))
    if compared == N:
        frame["user_id"] = frame.user_id.map("u{}".format, na_action="ignore")
    found = CASES["ab_test"](Remote(frame))
    assert {"repeated_units", "unit_in_two_variants"} <= set(codes(found))
    assert_same(CASES["ab_test"](frame), found)


@pytest.mark.parametrize("options", [{"metrics": "y", "unit": "user_id"}, {"metrics": "median(y)"}])
def test_an_experiment_that_holds_columns_refuses_first(options, monkeypatch):
    monkeypatch.setenv("BETAHAT_MEMORY", "0.00001")
    with pytest.raises(bh.BetahatError, match=r"3,000 rows.* GB of memory"):
        bh.ab_test(source := Remote(FRAME), variant="arm", control="old", **options)
    assert not source.largest
