import json
import pickle
import zipfile

import pytest

import betahat as bh
from betahat.core import output
from betahat.results.storage import FORMAT
from tests.results.examples import EXAMPLES, SAVED, answers, example
from tests.support import table


def assert_still_says(said, stored):
    """Later releases may add figures, but those that were stored must not change."""
    if isinstance(stored, dict):
        for key in stored:
            assert_still_says(said[key], stored[key])
    elif isinstance(stored, list):
        for one, other in zip(said, stored, strict=True):
            assert_still_says(one, other)
    elif isinstance(stored, float):
        assert said == pytest.approx(stored, rel=1e-9, nan_ok=True)
    else:
        assert said == stored


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.bh")), ids=lambda x: f"{x.parent.name}/{x.stem}"
)
def test_models_of_every_format_open(path):
    assert_still_says(answers(bh.load(path)), json.loads(path.with_suffix(".json").read_text()))


def test_every_kind_of_result_is_kept_in_the_current_format():
    assert {path.stem for path in (SAVED / f"format{FORMAT}").glob("*.bh")} == set(EXAMPLES)


@pytest.fixture
def path(tmp_path):
    example("lm").save(tmp_path / "model.bh")
    return tmp_path / "model.bh"


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members["model.json"]
    members["model.json"] = members["model.json"].replace(old, new)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_a_damaged_file_is_refused_or_unharmed(path):
    whole, expected = path.read_bytes(), example("lm").to_json()
    for at in range(0, len(whole), 41):
        path.write_bytes(whole[:at])
        with pytest.raises(bh.BetahatError, match="damaged"):
            bh.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        try:
            assert bh.load(path).to_json() == expected
        except bh.BetahatError:
            continue


def test_only_known_types_are_built(path):
    rewrite(path, b'"type": "design"', b'"type": "os:system"')
    with pytest.raises(bh.BetahatError, match="not a saved betahat model"):
        bh.load(path)
    path.write_bytes(pickle.dumps(example("lm")))
    with pytest.raises(bh.BetahatError, match="not a saved betahat model"):
        bh.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, f'"format": {FORMAT}'.encode(), b'"format": 999')
    with pytest.raises(bh.BetahatError, match="Upgrade betahat"):
        bh.load(path)


def test_what_needs_rows_says_so(path):
    with pytest.raises(bh.BetahatError, match="saved model leaves them out"):
        bh.load(path).augment()


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("method", ["save", "report"])
def test_a_failed_write_leaves_the_old_file(path, method, failure, monkeypatch):
    def fail(descriptor):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(output.os, "fsync", fail)
    with pytest.raises((bh.BetahatError, KeyboardInterrupt)):
        getattr(example("lm_empty"), method)(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_the_data_file_is_never_replaced(tmp_path):
    table("mixed").write_csv(tmp_path / "data.csv")
    with pytest.raises(bh.BetahatError, match="is the data of this result"):
        bh.lm("y ~ x", tmp_path / "data.csv").save(tmp_path / "data.csv")
