"""A classifier of documents, learnt from the user's labels."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from betahat.core.arrays import Csr, Floats, Ints
from betahat.core.errors import DataError, OptionError
from betahat.core.numbers import percent
from betahat.core.options import plain_options, require_choice, require_number
from betahat.core.progress import report_stage, working
from betahat.core.threads import serial_blas
from betahat.core.values import Finding
from betahat.data.columns import Level
from betahat.data.documents import FOLDER, Documents, open_documents
from betahat.data.opening import Data
from betahat.data.subset import Subset
from betahat.documents.analyser import Analyser, Ngrams, StopWords
from betahat.documents.collection import options_of, require_room, text_call
from betahat.documents.labeller import TextClassifier, emphasised
from betahat.documents.vocabulary import Limits, Vocabulary
from betahat.formula.holding import require_room_for
from betahat.formula.response import Target, target_of
from betahat.formula.syntax import Name
from betahat.numeric import sparse
from betahat.results.result import given_options
from betahat.results.supervised import Procedure

# Far beyond this the solver overflows and never returns.
_MOST_PENALTY = 10**18
_MOST_STEPS = 200


@plain_options
def classifier(
    data: Data,
    *,
    column: str | None = None,
    label: Any = None,
    method: Literal["logistic", "naive_bayes"] = "logistic",
    penalty: float = 0.1,
    positive: Level | None = None,
    min_documents: int = 1,
    max_share: float = 1.0,
    max_terms: int | None = None,
    language: str | None = None,
    stop_words: StopWords = False,
    stem: bool = True,
    lemmas: bool = False,
    lowercase: bool = True,
    fold_accents: bool = False,
    numbers: bool = True,
    ngrams: Ngrams = 2,
) -> TextClassifier:
    """Learn to label documents, in any language.

    The default is a ridge logistic regression on TF-IDF vectors of words and pairs of words, with
    more weight for a term whose rate differs between the classes (after Wang and Manning, 2012).
    No stop word is dropped, so "not good" stays. The options from `min_documents` on are those of
    `vectorize`.

    Args:
        data: A table, a list of strings, or a folder with a subfolder of text files for each class.
        column: The column of text. By default the only one, or the longest by far.
        label: The column of classes, or a class for each document.
        method: "naive_bayes" is the multinomial model of counts, with 1 added to each.
        penalty: The ridge penalty of the logistic regression: scikit-learn's 1 / C.
        positive: Of two classes, the event. By default the later one.

    >>> import betahat as bh
    >>> reviews = ["muy bueno", "no es bueno", "excelente", "malo", "no me gusta", "me gusta mucho"]
    >>> fit = bh.text.classifier(reviews, label=["sí", "no", "sí", "no", "no", "sí"])
    >>> fit.predict(["Es muy bueno", "No es muy bueno, no"]).tolist()
    ['sí', 'no']
    """
    options = options_of(locals())
    require_choice("method", method, ("logistic", "naive_bayes"))
    require_number("penalty", penalty, most=_MOST_PENALTY)
    limits = Limits(min_documents, max_share, max_terms)
    with working("Reading the documents"):
        given = open_documents(data, column, aside=[None, label])
        require_room_for("terms", given.source)
        target, rows, name = _labelled(given, label)
        source, classes = target.frame.source, target.classes
        used = Documents(source if rows.size == len(given) else Subset(source, rows), given.column)
        analyser = Analyser.of(used, options, negations=True)
        forms = ("log", "smooth") if method == "logistic" else ("raw", "none")
        vocabulary, x = Vocabulary.learn(used, analyser, limits, *forms, False)
        require_room(len(classes), len(vocabulary.terms), "Set min_documents or max_terms.")
        y = target.frame.collect(lambda rows: [rows.y])[0].astype(np.intp)
        report_stage("Fitting the model")
        fitted, converged = _logistic(x, y, penalty) if method == "logistic" else _naive_bayes(x, y)
    sizes = np.bincount(y)
    settled = {"column": given.column, "label": name, "language": analyser.language}
    formula = f"{target.text} ~ {Name(given.column).text}"
    if not isinstance(label, str | None):
        options["label"] = np.empty(0)
    return TextClassifier(
        formula=formula,
        response=target.text,
        design=target.frame.design,
        classes=classes,
        event=target.event(positive),
        frame=target.frame,
        procedure=Procedure(
            classifier, None, given_options(classifier, options | settled), title=formula
        ),
        vocabulary=vocabulary,
        method=method,
        penalty=float(penalty),
        sizes=sizes,
        n_dropped=len(given) - rows.size,
        **fitted,
        findings=(*target.frame.findings, *analyser.findings(), *_findings(sizes, converged)),
        library=source.library,
        call=text_call(classifier, given, options),
    )


def _labelled(documents: Documents, label: Any) -> tuple[Target, Ints, str]:
    """The classes, the rows that have both a class and a text, and the column of classes."""
    source = documents.source
    if label is None and not source.origin.folder:
        raise OptionError("Give the classes with the option label: a column's name, or a list.")
    if isinstance(label, str | None):
        name = source.resolve(label or FOLDER)
    else:
        values = source.aligned(label, "label")
        values = [*values] if np.iterable(values) else [values]
        if len(values) != len(documents):
            raise OptionError(
                f"There are {len(values):,} labels for {len(documents):,} documents. Give one for "
                "each."
            )
        name = "label" if "label" not in source else "(label)"
        source = source.with_columns({name: values})
    if name == documents.column:
        raise DataError(f"'{name}' cannot be both the text and the label. Name another column.")
    required = []
    if (missing := documents.missing()).any():
        # A row without its text is left out as one without any other variable would be.
        marker = f"the documents of {documents.column}"
        source = source.with_columns({marker: np.where(missing, np.nan, 0)})
        required = [Name(marker).text]
    target = target_of(f"{Name(name).text} ~ 1", source, "classification", required=required)
    return target, target.frame.collect(lambda rows: [rows.index])[0], name


def _log_rates(x: Csr, y: Ints) -> Floats:
    """A row for each class, with each term's share of its total after adding 1 to each."""
    sizes = np.bincount(y)
    totals = sparse.group_means(x, y, sizes.size).toarray() * sizes[:, None] + 1
    return np.asarray(np.log(totals / totals.sum(axis=1, keepdims=True)))


def _centred(coefficients: Floats, intercepts: Floats, **more: Any) -> dict[str, Any]:
    centred = (x - x.mean(axis=0) for x in (coefficients, intercepts))
    return dict(zip(("coefficients", "intercepts"), centred, strict=True), **more)


def _naive_bayes(x: Csr, y: Ints) -> tuple[dict[str, Any], bool]:
    return _centred(_log_rates(x, y), np.log(np.bincount(y)), emphasis=None), True


def _logistic(x: Csr, y: Ints, penalty: float) -> tuple[dict[str, Any], bool]:
    from sklearn.linear_model import LogisticRegression

    rates = _log_rates(sparse.with_values(x, np.ones(x.nnz)), y)
    # A term with one rate in every class can still matter beside others, so it keeps some weight.
    emphasis = np.sqrt(np.ptp(rates, axis=0) + 0.1)
    model = LogisticRegression(C=1 / penalty, solver="newton-cg", tol=1e-7, max_iter=_MOST_STEPS)
    with warnings.catch_warnings(action="ignore"), serial_blas():
        model.fit(emphasised(x, emphasis), y)
    # Of two classes, scikit-learn gives only the log odds of the second.
    pad = [(int(len(model.coef_) == 1), 0)]
    fitted = np.pad(model.coef_, [*pad, (0, 0)]), np.pad(model.intercept_, pad)
    return _centred(*fitted, emphasis=emphasis), model.n_iter_.max() < _MOST_STEPS


def _findings(sizes: Ints, converged: bool) -> Iterator[Finding]:
    if not converged:
        yield Finding("not_converged", "The fit stopped before it had settled.", "Raise penalty.")
    if sizes.max() > 5 * sizes.min():
        yield Finding(
            "unbalanced_classes",
            f"The largest class has {percent(sizes.max() / sizes.sum())} of the documents and the "
            f"smallest {percent(sizes.min() / sizes.sum())}, so a rare class is seldom predicted.",
            "Judge it by balanced accuracy or by roc, and choose a cutoff for predict_proba.",
            "note",
        )
