from dataclasses import replace

import pytest

import betahat as bh
from tests.documents.corpora import NOTES


@pytest.mark.parametrize(
    ("make", "field"),
    [
        (lambda: bh.text.classifier(NOTES, label=[*"aabba"]), "intercepts"),
        (lambda: bh.text.classifier(NOTES, label=[*"aabba"]), "emphasis"),
        (lambda: bh.text.topics(NOTES, 2), "proportions"),
        (lambda: bh.text.sentiment(NOTES, lexicon={"mano": 1}), "ids"),
        (lambda: bh.text.index(NOTES), "counts"),
        (lambda: bh.kmeans(bh.text.vectorize(NOTES), 2), "centres"),
    ],
)
def test_arrays_that_do_not_match_are_refused(make, field, tmp_path):
    result = make()
    replace(result, **{field: getattr(result, field)[:1]}).save(tmp_path / "cut.bh")
    with pytest.raises(bh.BetahatError, match="has been damaged"):
        bh.load(tmp_path / "cut.bh")
