"""The estimators give the functions' own answers, and their attributes are in the user's units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import AgglomerativeClustering
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import betahat as bh
import betahat.sklearn as ours
from tests.sklearn.cases import MODELS, NUMBERS, answers, features, name, table

ALL, SMOOTH = "a + b + c + group + flag", "s(a) + s(b) + s(c) + group + flag"
CASES = [
    (ours.LinearRegressor, bh.lm, f"number ~ {ALL}", {}),
    (ours.GLMRegressor, bh.glm, f"count ~ {ALL}", {"family": "poisson"}),
    (ours.LogisticClassifier, bh.glm, f"two ~ {ALL}", {"link": "probit"}),
    (ours.MultinomClassifier, bh.multinom, f"three ~ {ALL}", {"reference": "low"}),
    (ours.LDAClassifier, bh.lda, f"three ~ {ALL}", {"priors": "equal"}),
    (ours.QDAClassifier, bh.qda, f"three ~ {ALL}", {}),
    (ours.NaiveBayesClassifier, bh.naive_bayes, f"three ~ {ALL}", {"laplace": 2}),
    (ours.GAMRegressor, bh.gam, f"number ~ {SMOOTH}", {"select": True}),
    (ours.GAMClassifier, bh.gam, f"two ~ {SMOOTH}", {}),
    (ours.PPRRegressor, bh.ppr, f"number ~ {ALL}", {"terms": 1}),
    (ours.TreeRegressor, bh.tree, f"number ~ {ALL}", {"prune": "min"}),
    (ours.TreeClassifier, bh.tree, f"three ~ {ALL}", {"criterion": "entropy"}),
    (ours.ForestRegressor, bh.forest, f"number ~ {ALL}", {"trees": 20, "seed": 3}),
    (ours.ForestClassifier, bh.forest, f"three ~ {ALL}", {"trees": 20}),
    (ours.AdaBoostClassifier, bh.adaboost, f"three ~ {ALL}", {"rounds": 20}),
]
WEIGHTED = [case for case in CASES if "sample_weight" in case[0].fit.__annotations__]


def own_answers(kind, function, formula, options, **more):
    binomial = kind in (ours.LogisticClassifier, ours.GAMClassifier)
    more |= {"family": "binomial"} if binomial else {}
    fit = function(formula, table(), **options, **more)
    return fit.predict_proba(table()).to_numpy() if fit.classes else fit.predict(table())


def ids(cases):
    return [name(case[0]) for case in cases]


def test_every_model_has_a_case():
    assert {case[0] for case in CASES} == set(MODELS)
    assert len(WEIGHTED) == 5


@pytest.mark.parametrize(("kind", "function", "formula", "options"), CASES, ids=ids(CASES))
def test_models_equal_their_functions(kind, function, formula, options):
    model = kind(**options).fit(features(), table()[formula.split()[0]])
    assert_allclose(answers(model, features()), own_answers(kind, function, formula, options), 1e-9)
    assert "Rows" in repr(model.result_)
    assert formula.split()[0] in model.result_.augment()


@pytest.mark.parametrize(("kind", "function", "formula", "options"), WEIGHTED, ids=ids(WEIGHTED))
def test_sample_weight_is_weights_and_repeats_rows(kind, function, formula, options):
    X, y, w = features(), table()[formula.split()[0]], table()["w"]
    weighted = answers(kind(**options).fit(X, y, sample_weight=w), X)
    assert_allclose(weighted, own_answers(kind, function, formula, options, weights="w"), 1e-9)
    rows = X.index.repeat(w)
    assert_allclose(weighted, answers(kind(**options).fit(X.loc[rows], y[rows]), X), 1e-6)


def test_weights_and_offsets_as_columns_of_x():
    data = table().assign(time=lambda x: x["w"] + 1.0)
    X = data[["a", "w", "b", "time"]]
    model = ours.GAMRegressor(family="poisson", weights="w", offset="log(time)").fit(
        X, data["count"]
    )
    fit = bh.gam("count ~ s(a) + s(b)", data, family="poisson", weights="w", offset="log(time)")
    assert_allclose(model.predict(X), fit.predict(data))
    forest = ours.ForestRegressor(trees=9, weights="w").fit(X, data["number"])
    fit = bh.forest("number ~ a + b + time", data, trees=9, weights="w")
    assert_allclose(forest.predict(X), fit.predict(data))
    assert forest.feature_importances_[1] == 0


@pytest.mark.parametrize("formula", ["log(x0) + x1 * x2 - 1", "~ log(x0) + x1 * x2 - 1"])
def test_a_formula(formula):
    model = ours.LinearRegressor(formula=formula).fit(table()[NUMBERS].values, table()["number"])
    fit = bh.lm("number ~ log(a) + b * c - 1", table())
    assert_allclose(model.coef_, [*fit.coefficients.values()])
    assert (model.terms_.tolist(), model.intercept_) == (["log(x0)", "x1", "x2", "x1:x2"], 0)


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
def test_coefficients_reproduce_the_predictions():
    data = table()
    X = np.column_stack([data[NUMBERS], 2 * data["a"], np.full(len(data), 7)])

    def linear(model, y):
        return X @ model.fit(X, data[y]).coef_.T + model.intercept_

    assert_allclose(linear(model := ours.LinearRegressor(), "number"), model.predict(X))
    assert model.coef_[3:].tolist() == [0, 0]
    model = ours.GLMRegressor(family="poisson")
    assert_allclose(np.exp(linear(model, "count")), model.predict(X))
    second = ours.MultinomClassifier(reference="yes")
    for model in (
        ours.LogisticClassifier(),
        ours.MultinomClassifier(),
        second,
        ours.LDAClassifier(),
    ):
        assert_allclose(special.expit(linear(model, "two")), model.predict_proba(X)[:, 1:])
    for model in (ours.MultinomClassifier(reference="middle"), ours.LDAClassifier()):
        assert_allclose(special.softmax(linear(model, "three"), 1), model.predict_proba(X))


def test_a_class_without_weight_has_no_chance():
    X, y = table()[NUMBERS].values, table()["three"]
    model = ours.MultinomClassifier().fit(X, y, sample_weight=y != "high")
    assert model.classes_.tolist() == ["high", "low", "middle"]
    assert not model.predict_proba(X)[:, 0].any()
    assert_allclose(
        special.softmax(X @ model.coef_.T + model.intercept_, 1), model.predict_proba(X)
    )


def test_the_attributes_of_normal_classes():
    X, y = table()[NUMBERS], table()["three"]
    lda, groups = ours.LDAClassifier().fit(X, y), X.groupby(y)
    assert_allclose(lda.transform(X), bh.lda("three ~ a + b + c", table()).scores())
    assert_allclose(lda.transform(X), (X - lda.xbar_) @ lda.scalings_)
    assert_allclose(lda.means_, groups.mean())
    assert_allclose(ours.QDAClassifier().fit(X, y).covariance_, [x.cov() for _, x in groups])
    bayes = ours.NaiveBayesClassifier().fit(X, y)
    assert_allclose([bayes.theta_, bayes.var_], [groups.mean(), groups.var()])
    assert_allclose(bayes.class_prior_, groups.size() / len(X))


def test_importances_follow_the_columns_of_x():
    X = features()[["c", "group", "a", "b"]].assign(empty=np.nan)
    model = ours.ForestRegressor(trees=30).fit(X, table()["number"])
    gains = model.result_.importance(kind="impurity").set_index("term")["importance"]
    assert_allclose(model.feature_importances_, gains.reindex(X.columns).fillna(0) / gains.sum())
    assert model.feature_importances_.argmax() == 2
    assert model.oob_score_ == model.result_.glance()["oob_r_squared"]
    shared = ours.TreeRegressor(formula="I(a - 25 * b)").fit(X, table()["number"])
    assert shared.feature_importances_.tolist() == [0, 0, 0.5, 0.5, 0]


def test_kmeans():
    X = table()[NUMBERS].assign(same=4, id=np.arange(240))
    model, fit = ours.KMeans(k=3).fit(X), bh.kmeans(X, 3, columns=list(X))
    assert_array_equal([model.labels_, model.predict(X)], [fit.labels - 1] * 2)
    assert_allclose(model.cluster_centers_, X.groupby(model.labels_).mean())
    assert_allclose([model.inertia_, -model.score(X)], fit.glance()["within_ss"])
    assert_array_equal(model.transform(X).argmin(axis=1), model.labels_)


def test_kmeans_of_a_sparse_matrix():
    X = sparse.csr_array([[1.0, 0, 0], [4, 1, 0], [0, 0, 0], [0, 0, 2], [0, 1, 9], [0, 0, 1]])
    model = ours.KMeans().fit(X)
    assert model.labels_.tolist() == model.predict(X.toarray()).tolist() == [1, 1, -1, 0, 0, 0]
    assert_allclose(-model.score(X[[0, 1, 3, 4, 5]]), model.inertia_)


def test_kprototypes():
    X = features().assign(same="all")
    model, fit = ours.KPrototypes(k=3).fit(X), bh.kprototypes(X, 3)
    assert_array_equal([model.labels_, model.predict(X)], [fit.labels - 1] * 2)
    assert_allclose(model.cluster_centers_[:, 0].astype(float), fit.tidy()["a"])
    assert model.cluster_centers_[:, 3].tolist() == fit.tidy()["group"].tolist()
    assert model.cluster_centers_[:, 5].tolist() == ["all"] * 3
    X.loc[0, "group"] = None
    assert ours.KPrototypes(missing="category").fit_predict(X).min() == 0


@pytest.mark.parametrize(("kind", "function"), [(ours.HClust, bh.hclust), (ours.Diana, bh.diana)])
def test_hierarchies(kind, function):
    X = features()
    tree = function(X, columns=list(X))
    assert_array_equal(kind(k=4).fit_predict(X), tree.cut(4) - 1)
    assert kind(height=tree.heights[-3]).fit(X).n_clusters_ == 3
    distances = squareform(pdist(X[NUMBERS]))
    given = kind(distance="precomputed").fit_predict(distances)
    assert_array_equal(given, kind(scale=False).fit_predict(X[NUMBERS]))


def test_the_merges_are_in_the_form_of_scikit_learn():
    X = table()[NUMBERS]
    model = ours.HClust(linkage="average", scale=False).fit(X)
    peer = AgglomerativeClustering(linkage="average", compute_distances=True).fit(X)
    assert_array_equal(np.sort(model.children_), np.sort(peer.children_))
    assert_allclose(model.distances_, peer.distances_)


@pytest.mark.parametrize(
    "form", [lambda x: x, np.array, sparse.csr_array], ids=lambda x: x.__name__
)
def test_pca(form):
    X = table()[NUMBERS]
    model, scores = ours.PCA(components=2), bh.pca(X, components=2).scores
    assert_allclose([model.fit_transform(form(X)), model.transform(form(X))], [scores] * 2, 1e-6)
    assert_allclose((X - model.mean_) / model.scale_ @ model.components_.T, scores, 1e-6)
    peer = PCA(2).fit(StandardScaler().fit_transform(X))
    assert_allclose(model.explained_variance_ratio_, peer.explained_variance_ratio_)
    whole = ours.PCA(components=3)
    assert_allclose(whole.fit(form(X)).inverse_transform(whole.transform(form(X))), X, 1e-6)


def test_the_vectorizer():
    notes = ["The cats sat on the mat", "A cat and the dogs", "Dogs are barking at a mat"]
    model, fit = ours.TextVectorizer(ngrams=2), bh.text.vectorize(notes, ngrams=2)
    assert_allclose(model.fit_transform(iter(notes)).toarray(), fit.matrix.toarray())
    assert_allclose(model.transform(np.array(notes)[:, None]).toarray(), fit.matrix.toarray())
    assert model.get_feature_names_out().tolist() == list(model.vocabulary_) == list(fit.terms)
    assert_allclose(model.idf_[model.vocabulary_["cat"]], np.log(3 / 2))
