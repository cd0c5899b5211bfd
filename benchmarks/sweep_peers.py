"""What a Python user would call in place of each function of the sweep, from the same frame."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.cluster.hierarchy import linkage
from sklearn import cluster, decomposition, ensemble, linear_model, metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier


def chosen(frame, predictors):
    return frame[[name for name in frame if name[0] in predictors]]


def matrix(frame, predictors="xg", complete=True):
    own = chosen(frame, predictors)
    return pd.get_dummies(own.dropna() if complete else own, drop_first=True, dtype=float)


def model(make, response, predictors="xg", complete=True, prepare=lambda x: x):
    def fit(frame):
        x = matrix(frame, predictors, complete)
        return make().fit(prepare(x), frame[response].loc[x.index])

    return fit


def points(frame):
    return scale(matrix(frame, "x"))


def two_groups(test, **options):
    def run(frame):
        groups = frame[["x0", "won"]].dropna().groupby("won")["x0"]
        return test(*(values for _, values in groups), **options)

    return run


def silhouette(frame):
    x = matrix(frame, "x")
    return metrics.silhouette_samples(scale(x), frame["kind"].loc[x.index])


def roc(frame):
    own = frame[["won", "x0"]].dropna()
    return metrics.roc_auc_score(own["won"], own["x0"])


def folds(frame):
    x = matrix(frame)
    return cross_val_score(linear_model.LinearRegression(), x, frame["y"].loc[x.index], cv=10)


def logistic():
    return linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky")


PEERS = {
    "describe": lambda frame: chosen(frame, "xg").describe(include="all"),
    "cor": lambda frame: chosen(frame, "x").corr(),
    "chisq_test": lambda frame: stats.chi2_contingency(pd.crosstab(frame["kind"], frame["g0"])),
    "lm": model(linear_model.LinearRegression, "y"),
    "glm": model(logistic, "won"),
    "multinom": model(logistic, "kind"),
    "lda": model(LinearDiscriminantAnalysis, "kind"),
    "qda": model(
        lambda: QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=1e-3), "kind", "x"
    ),
    "naive_bayes": model(GaussianNB, "kind"),
    "svm": model(lambda: SVC(gamma="auto"), "won", prepare=scale),
    "tree": model(lambda: DecisionTreeClassifier(min_samples_leaf=7), "kind", complete=False),
    "forest": model(lambda: ensemble.RandomForestClassifier(20, n_jobs=-1), "won", complete=False),
    "adaboost": model(lambda: ensemble.AdaBoostClassifier(n_estimators=10), "won"),
    "boost": model(
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=50, early_stopping=False),
        "won",
        complete=False,
    ),
    "roc": roc,
    "split": lambda frame: train_test_split(frame, stratify=frame["kind"]),
    "kmeans": lambda frame: cluster.KMeans(5, n_init=3).fit(points(frame)),
    "hclust": lambda frame: linkage(points(frame), "complete"),
    "silhouette": silhouette,
    "pca": lambda frame: decomposition.PCA().fit(points(frame)),
    "t_test": two_groups(stats.ttest_ind, equal_var=False),
    "mann_whitney": two_groups(stats.mannwhitneyu),
    "text.vectorize": lambda frame: TfidfVectorizer().fit_transform(frame["note"]),
    "cross_validate": folds,
}
