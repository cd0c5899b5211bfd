"""Saved results: a zip of one JSON document and NumPy arrays. Loading runs no code from it.

The document names each value's type by a tag from the closed list below. A tag and the names of
its fields are the file format: to change them, raise FORMAT and add a migration.
"""

import io
import math
import pkgutil
from collections.abc import Mapping
from functools import cache
from typing import IO, Any

import numpy as np

from betahat.core.arrays import Array
from betahat.core.errors import ModelFileError
from betahat.core.output import PathLike, as_path, replacing
from betahat.core.version import VERSION
from betahat.results.annotations import require_declared_types, saved_fields
from betahat.results.archive import Archive, pack
from betahat.results.result import Result
from betahat.results.unverified import blame_file

FORMAT = 1
_TYPES = {
    "finding": "core.values:Finding",
    "family": "numeric.families:Family",
    "term": "formula.terms:Term",
    "numeric": "formula.variables:Numeric",
    "factor": "formula.variables:Factor",
    "design": "formula.design:Design",
    "estimates": "regression.estimates:Estimates",
    "robust": "regression.robust:Robust",
    "rows_used": "regression.comparison:RowsUsed",
    "outcome": "regression.outcome:Outcome",
    "lm": "regression.lm:LinearModel",
    "glm": "regression.glm:GeneralizedLinearModel",
    "selection": "regression.selection:Selection",
    "multivariate": "regression.multivariate:MultivariateModel",
    "anova": "regression.anova:Anova",
    "check": "regression.checks.verdict:Check",
    "checks": "regression.checks.check:Checks",
    "gam": "curves.additive.model:AdditiveModel",
    "additive_design": "curves.additive.smooths:AdditiveDesign",
    "smooth": "curves.additive.smooths:Smooth",
    "spline_basis": "curves.additive.bases:Basis",
    "multinom": "regression.categorical.multinom:MultinomialModel",
    "loglinear": "regression.categorical.loglinear:LoglinearModel",
    "lda": "classify.lda:LinearDiscriminant",
    "qda": "classify.qda:QuadraticDiscriminant",
    "covariance_check": "classify.covariance_check:CovarianceCheck",
    "naive_bayes": "classify.naive_bayes:NaiveBayes",
    "knn": "classify.knn:NearestNeighbours",
    "svm": "classify.svm:SupportVectorMachine",
    "mlp": "classify.mlp:NeuralNetwork",
    "features": "classify.borrowed.features:Features",
    "trees": "trees.engine:Trees",
    "tree": "trees.tree:DecisionTree",
    "tree_nodes": "trees.summaries:Nodes",
    "forest": "trees.forest:Forest",
    "adaboost": "trees.adaboost:AdaBoost",
    "boost": "trees.boost:GradientBoosting",
    "ridges": "curves.pursuit.ridges:Ridges",
    "ppr_choice": "curves.pursuit.choosing:Choice",
    "ppr": "curves.pursuit.model:ProjectionPursuit",
    "bagging": "ensembles.bagged:Bagging",
    "vote": "ensembles.voted:Vote",
    "backfit": "curves.backfit.model:BackfittedModel",
    "backfit_smooth": "curves.backfit.terms:Smooth",
    "backfit_bend": "curves.backfit.bends:Bend",
    "backfit_spline": "curves.backfit.splines:Spline",
    "loess": "curves.local.model:LocalRegression",
    "loess_smoother": "curves.local.smoother:Smoother",
    "loess_cells": "curves.local.cells:Cells",
    "loess_statistics": "curves.local.statistics:Statistics",
    "confusion": "evaluate.confusion:Confusion",
    "roc": "evaluate.roc:Roc",
    "information_value": "evaluate.information_value:InformationValue",
    "split": "evaluate.split:Split",
    "fold_scores": "evaluate.scores:FoldScores",
    "cross_validate": "evaluate.cross_validate:CrossValidation",
    "compare": "evaluate.compare:ModelComparison",
    "space": "cluster.space:Space",
    "profile": "cluster.profile:Profile",
    "partition": "cluster.partition:Partition",
    "streamed_partition": "cluster.streamed:StreamedPartition",
    "choose_k": "cluster.choose_k:ChoiceOfK",
    "dendrogram": "cluster.dendrogram:Dendrogram",
    "hierarchy": "cluster.hierarchy:Hierarchy",
    "groups": "cluster.hierarchy:Groups",
    "silhouette": "cluster.width_summary:Silhouette",
    "pca": "cluster.components:PrincipalComponents",
    "tsne": "cluster.tsne:Tsne",
    "dbscan": "cluster.dbscan:Dbscan",
    "mean_shift": "cluster.mean_shift:MeanShift",
    "bandwidth_ladder": "cluster.bandwidth:Ladder",
    "nls": "curves.nonlinear.model:NonlinearModel",
    "ab_test": "experiments.online.result:Experiment",
    "aa_test": "experiments.aa_test:NullExperiments",
    "t_test": "experiments.t_test:TTest",
    "mean_ci": "experiments.mean_ci:MeanInterval",
    "prop_test": "experiments.prop_test:ProportionTest",
    "binom_test": "experiments.binom_test:BinomialTest",
    "mann_whitney": "experiments.classical.rank_test:RankTest",
    "power": "experiments.classical.plan:Plan",
    "trial": "experiments.classical.trial:Trial",
    "ids": "data.ids:Ids",
    "analyser": "documents.analyser:Analyser",
    "spellings": "documents.counting:Spellings",
    "vocabulary": "documents.vocabulary:Vocabulary",
    "text_vectors": "documents.vectors:Vectors",
    "text_index": "documents.searcher:Index",
    "excerpts": "documents.excerpts:Excerpts",
    "search_quality": "documents.relevance:SearchQuality",
    "text_classifier": "documents.labeller:TextClassifier",
    "lexicon": "documents.lexicons:Lexicon",
    "sentiment_scorer": "documents.scorer:Scorer",
    "text_sentiment": "documents.sentiment:Sentiment",
    "text_topics": "documents.topics:Topics",
    "sparse_partition": "cluster.sparse_partition:SparsePartition",
    "recommender": "recommend.model:Recommender",
    "recommender_settings": "recommend.settings:Settings",
    "ratings": "recommend.ratings:Ratings",
    "rating_base": "recommend.base:Base",
    "plain_engine": "recommend.base:Engine",
    "item_neighbours": "recommend.neighbours:ItemNeighbours",
    "user_neighbours": "recommend.neighbours:UserNeighbours",
    "rating_factors": "recommend.factors:Factors",
    "implicit_factors": "recommend.implicit:Implicit",
    "hybrid_engine": "recommend.hybrid:Hybrid",
    "content_engine": "recommend.content:Content",
    "item_attributes": "recommend.attributes:Attributes",
    "catalogue": "recommend.catalogue:Catalogue",
    "recommender_quality": "recommend.quality:Quality",
    "describe": "explore.describe:Description",
    "cor": "explore.cor:Correlations",
    "chisq_test": "explore.chisq_test:ChiSquareTest",
}
_TAGS = {f"betahat.{place}": tag for tag, place in _TYPES.items()}


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"type": "array", "value": len(arrays) - 1}
    if type(value).__name__ == "csr_array":
        parts = {name: getattr(value, name) for name in ("data", "indices", "indptr", "shape")}
        return {"type": "sparse", "value": {key: _encode(x, arrays) for key, x in parts.items()}}
    if isinstance(value, tuple | list):
        return [item if type(item) is str else _encode(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"type": "map", "value": {key: _encode(x, arrays) for key, x in value.items()}}
    return {
        "type": _TAGS[f"{type(value).__module__}:{type(value).__name__}"],
        "value": {x.name: _encode(getattr(value, x.name), arrays) for x in saved_fields(value)},
    }


@cache
def _class(tag: str) -> Any:
    return pkgutil.resolve_name(f"betahat.{_TYPES[tag]}")


def _decode(node: Any, archive: Archive) -> Any:
    if isinstance(node, list):
        if {list, dict}.isdisjoint(map(type, node)):
            return tuple(node)
        return tuple(_decode(item, archive) for item in node)
    if not isinstance(node, dict):
        return node
    tag, value = node["type"], node["value"]
    if tag == "float":
        return float(value)
    if tag == "array":
        return archive.array(value)
    members = {name: _decode(item, archive) for name, item in value.items()}
    if tag == "map":
        return members
    if tag == "sparse":
        return _sparse(**members)
    require_declared_types(_class(tag), members)
    made = _class(tag)(**members)
    # Compiled loops trust their arrays, so a result that feeds one checks them here.
    if hasattr(made, "require_sound"):
        made.require_sound()
    return made


def _sparse(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    if data.dtype.kind not in "biuf" or {indices.dtype.kind, indptr.dtype.kind} != {"i"}:
        raise ValueError("The matrix has arrays of the wrong types.")
    matrix = csr_array((data, indices, indptr), shape)
    matrix.check_format(full_check=True)
    # SciPy passes over the rows' starts when there are no cells.
    if matrix.ndim != 2 or np.diff(matrix.indptr).min(initial=0) < 0 or not np.isfinite(data).all():
        raise ValueError("The matrix is malformed.")
    return matrix


def write(result: Result, path: PathLike) -> None:
    arrays: list[Array] = []
    document = {"format": FORMAT, "betahat": VERSION, "result": _encode(result, arrays)}
    with replacing(path) as file:
        pack(file, document, arrays)


def load(path: PathLike) -> Any:
    """Open a result that `save` wrote, in this or any earlier release.

    It prints, predicts, plots and reports. What needs the rows of the data, such as `augment` and
    `check`, needs a new fit. A file that was cut short or altered is refused.

    >>> import betahat as bh
    >>> bh.lm("body_mass_g ~ flipper_length_mm", bh.datasets.penguins()).save("mass.bh")
    >>> bh.load("mass.bh").predict({"flipper_length_mm": [200]}).round()
    array([4156.])
    """
    try:
        with as_path(path).open("rb") as file:
            return _read(file if file.seekable() else io.BytesIO(file.read()), str(path))
    except OSError as error:
        raise ModelFileError(f"Cannot open the model '{path}': {error.strerror}.") from None


def _read(file: IO[bytes], path: str) -> Result:
    try:
        archive = Archive(file)
        document = archive.document
        if document["format"] > FORMAT:
            raise ModelFileError(
                f"'{path}' was saved by a newer betahat ({document['betahat']!r:.30}) than this "
                f"one ({VERSION!r}). Upgrade betahat to open it."
            )
        verified = archive.verified()
        result = _decode(document["result"], archive)
        if not isinstance(result, Result):
            raise TypeError("The file holds only a part of a result.")
        # Building the summary touches every part, so a malformed file fails here, not in later use.
        result._page()
        if not verified:
            repr(result), result._repr_html_(), result.to_json()
            blame_file(result, path)
    except (ImportError, ModelFileError):
        raise
    except Exception as error:
        raise ModelFileError(
            f"'{path}' is not a saved betahat model, or it has been damaged. "
            "Models are written by save() or --save."
        ) from error
    return result
