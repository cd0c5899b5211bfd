"""Clusterers. Their labels count from 0, as scikit-learn's do, and the results' from 1."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import cdist
from sklearn.base import ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from betahat.cluster.diana import diana
from betahat.cluster.hclust import hclust
from betahat.cluster.hierarchy import Groups
from betahat.cluster.kmeans import kmeans
from betahat.cluster.kprototypes import kprototypes
from betahat.cluster.partition import Partition
from betahat.cluster.sparse_partition import SparsePartition
from betahat.core.arrays import Array, Floats, Ints
from betahat.data.columns import Labels
from betahat.data.selection import as_numbers
from betahat.data.source import Source
from betahat.numeric.sparse import row_squares, unit_rows
from betahat.results.result import Result
from betahat.sklearn.errors import as_data_errors, as_value_errors
from betahat.sklearn.estimator import Estimator
from betahat.sklearn.levels import warn_of_stray_text, warn_of_unseen_levels
from betahat.sklearn.signatures import Restated
from betahat.sklearn.tables import features_of, require_complete
from betahat.sklearn.unsupervised import numeric_names

R = TypeVar("R", bound=Result)
_USUAL_K = 2


def _from_zero(labels: Array) -> Ints:
    """A row that has no cluster gets -1."""
    return np.nan_to_num(labels, copy=False).astype(np.int64, copy=False) - 1


class _Clusterer(ClusterMixin, Estimator[R]):  # type: ignore[misc]
    _restated: ClassVar[Restated] = {
        "k": (_USUAL_K, "The number of clusters. They are numbered from 0, the largest first.")
    }
    labels_: Ints

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X. y is ignored."""
        with as_value_errors():
            result = self._clustered(self._training(X), self._given())
        self.labels_, self.result_ = _from_zero(result.labels), result
        return self

    def _clustered(self, X: Any, options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _of_table(self, source: Source, names: Sequence[str], options: dict[str, Any]) -> Any:
        self._require_complete(source, names)
        result = type(self)._function(source, columns=names, **options)
        warn_of_stray_text(result.space.design, source)
        return result

    def _require_complete(self, source: Source, names: Sequence[str]) -> None:
        if self._given().get("missing") == "category":
            kinds = source.kinds()
            names = [name for name in names if kinds[name] not in ("categorical", "logical")]
        if names:
            require_complete(source, names)

    def _placed(self, X: Any, result: Partition) -> Source:
        """New rows for a partition of a table."""
        source = features_of(X, self._names)
        self._require_complete(source, result.space.names)
        warn_of_unseen_levels(result.space.design, source)
        return source

    def _centres(self, result: Partition, source: Source, names: Sequence[str]) -> Array:
        """A row for each cluster, and a column for each of X. Only `names` are known."""
        space = result.space
        known: dict[str, Any] = dict(
            zip(space.numeric, space.in_units(result.means).T, strict=True)
        )
        for name, levels, modes in zip(
            space.categorical, space.levels, result.modes.T, strict=True
        ):
            known[name] = np.array(levels, object)[modes]
        if constant := [name for name in names if name not in known]:
            for name, x in source.take(constant, np.arange(1)).columns.items():
                if isinstance(x, Labels) and not x.logical:
                    known[name] = x.spread(np.array(x.levels, object), None)
                else:
                    known[name] = as_numbers(x)
        kind = object if any(x.dtype == object for x in known.values()) else float
        centres = np.empty((len(result.means), len(self._names)), kind)
        for j, name in enumerate(self._names):
            centres[:, j] = known.get(name, np.nan)
        return centres


class KMeans(TransformerMixin, _Clusterer[Partition | SparsePartition], function=kmeans):  # type: ignore[misc]
    """k-means, of standardised columns unless `scale` is False.

    `cluster_centers_` is in the units of X. `inertia_`, `score` and `transform` are in the units
    that were clustered. A sparse X stays sparse, and it is its rows that are scaled, to length 1:
    the centres are then those of the scaled rows, and a row of zeros has the label -1.
    """

    cluster_centers_: Floats
    inertia_: float

    def _clustered(self, X: Any, options: dict[str, Any]) -> Any:
        result: Any
        if issparse(X):
            result = kmeans(X, columns=self._names, **options)
            self.cluster_centers_ = result.centres.copy()
        else:
            names = numeric_names(source := features_of(X, self._names, keep=True))
            result = self._of_table(source, names, options)
            self.cluster_centers_ = self._centres(result, source, names)
        self.inertia_ = float(result.squares.sum())
        return result

    def predict(self, X: Any) -> Ints:
        """The cluster with the nearest centre, for each row."""
        with as_value_errors():
            X, result = self._new(X), self.result_
            rows = self._placed(X, result) if isinstance(result, Partition) else _sparse(X)
            return _from_zero(result.predict(rows))

    def _squared_distances(self, X: Any) -> Floats:
        with as_value_errors():
            X, result = self._new(X), self.result_
            if isinstance(result, Partition):
                points = result.space.points(self._placed(X, result))
                return np.asarray(cdist(points.x, result.means, "sqeuclidean"))
            x, centres = unit_rows(_sparse(X)) if result.scaled else _sparse(X), result.centres
        lengths = row_squares(x)[:, None] + np.square(centres).sum(axis=1)
        return np.asarray(np.maximum(lengths - 2 * (x @ centres.T), 0))

    def transform(self, X: Any) -> Floats:
        """The distance of each row from each centre."""
        return np.sqrt(self._squared_distances(X))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of the rows' squared distances from their nearest centres."""
        return -float(self._squared_distances(X).min(axis=1).sum())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return self._numbered("distance", len(self.cluster_centers_), input_features)


def _sparse(X: Any) -> Any:
    with as_data_errors():
        return csr_array(check_array(X, accept_sparse="csr", dtype=float, input_name="X"))


class KPrototypes(_Clusterer[Partition], function=kprototypes):
    """Clusters of numbers and categories. With categories alone, this is k-modes.

    `cluster_centers_` has the means in the units of X, and the commonest levels.
    """

    _restated: ClassVar[Restated] = {
        **_Clusterer._restated,
        "missing": ("drop", 'With "category", a gap in a column of categories is not an error.'),
    }
    cluster_centers_: Array

    def _clustered(self, X: Any, options: dict[str, Any]) -> Any:
        source = features_of(X, self._names, keep=True)
        result = self._of_table(source, self._names, options)
        self.cluster_centers_ = self._centres(result, source, self._names)
        return result

    def predict(self, X: Any) -> Ints:
        """The cluster with the nearest prototype, for each row."""
        with as_value_errors():
            X = self._new(X)
            return _from_zero(self.result_.predict(self._placed(X, self.result_)))


class _Hierarchical(_Clusterer[Groups]):
    _restated: ClassVar[Restated] = {
        "k": (None, f"The number of clusters. By default {_USUAL_K}, unless `height` is given.")
    }
    n_clusters_: int
    children_: Ints
    distances_: Floats

    def _clustered(self, X: Any, options: dict[str, Any]) -> Any:
        if options["k"] is None and options["height"] is None:
            options["k"] = _USUAL_K
        if self._is_pairwise():
            with as_data_errors():
                distances = check_array(X, dtype=float, input_name="X")
            result = type(self)._function(distances, **options)
        else:
            result = self._of_table(features_of(X, self._names, keep=True), self._names, options)
        self.n_clusters_, self.distances_ = result.sizes.size, result.heights
        self.children_ = result.tree.children.astype(np.intp)
        return result

    def _is_pairwise(self) -> bool:
        return isinstance(self.distance, str) and self.distance == "precomputed"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_pairwise()
        tags.input_tags.sparse = not self._is_pairwise()
        return tags


class HClust(_Hierarchical, function=hclust):
    """Agglomerative clustering, with the tree in `children_` and its heights in `distances_`."""


class Diana(_Hierarchical, function=diana, like=hclust):
    """Divisive clustering, with the tree in `children_` and its heights in `distances_`."""
