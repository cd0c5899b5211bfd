"""A saved file that was cut short or altered is refused, by name, and never does harm."""

import io
import json
import pickle
import random
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

import betahat as bh
from betahat.core.errors import ModelFileError
from betahat.results import archive
from tests.results.altering import (
    GONE,
    SAVED,
    alterations,
    altered,
    members_of,
    places,
    without_digest,
    write_members,
)
from tests.support import ROOT, table

STORED = sorted(SAVED.glob("*/*.bh"))
MIXED = table("mixed")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bh"


def assert_refused(path):
    with pytest.raises(ModelFileError, match=r"model\.bh' is not a saved betahat model"):
        bh.load(path)


def stored(name):
    return without_digest(members_of(SAVED / "format1" / f"{name}.bh"))


def changed(name, field, change):
    """A stored model in which `change` has been applied to a field, such as "design.terms"."""
    members = stored(name)
    for keys, node in places(json.loads(members["model.json"])["result"], ("result",)):
        if ".".join(str(key) for key in keys[1:] if key != "value") != field:
            continue
        if isinstance(node, dict) and node["type"] == "array":
            member = f"{node['value']}.npy"
            return altered(members, member, change(np.load(io.BytesIO(members[member]))))
        return altered(members, "model.json", (keys, change(node)))
    raise KeyError(field)


def reordered(node):
    return node | {"value": dict(reversed(node["value"].items()))}


def test_every_stored_model_is_refused_when_cut_and_refused_or_unharmed_when_flipped(path):
    rng = random.Random(0)
    for saved in STORED:
        whole, expected = saved.read_bytes(), bh.load(saved).to_json()
        for length in (rng.randrange(len(whole)), len(whole) - 1):
            path.write_bytes(whole[:length])
            assert_refused(path)
        flipped = bytearray(whole)
        flipped[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(flipped)
        try:
            found = bh.load(path).to_json()
        except ModelFileError:
            continue
        assert found == expected


def test_the_digest_refuses_any_alteration(path):
    rng = random.Random(0)
    for saved in STORED:
        bh.load(saved).save(path)
        members = members_of(path)
        _, name, change = rng.choice(list(alterations(members, rng, 1)))
        if (others := altered(members, name, change)) != members:
            write_members(path, others)
            assert_refused(path)


def test_the_digest_cannot_be_dropped_but_survives_another_zip_program(path):
    (fit := bh.lm("y ~ x", MIXED)).save(path)
    members = members_of(path)
    write_members(path, dict(reversed(members.items())), zipfile.ZIP_DEFLATED)
    assert str(bh.load(path)) == str(fit)
    write_members(path, {name: x for name, x in members.items() if name != "digest"})
    assert_refused(path)


def test_altered_files_without_a_digest_do_no_harm():
    pytest.importorskip("resource")
    command = [sys.executable, "-m", "tests.results.altering", "0", "3"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert (run.returncode, run.stdout) == (0, ""), run.stderr[-2_000:]


@pytest.mark.parametrize(
    ("name", "field", "change"),
    [
        ("lm", "call", lambda x: 3),
        ("lm", "library", lambda x: "numpy"),
        ("lm", "deviance", lambda x: GONE),
        ("lm", "design.terms", lambda x: [*x, "x"]),
        ("lm", "effects", lambda x: x.astype(str)),
        ("lm", "effects", lambda x: x.astype(np.float16)),
        ("lm", "effects", lambda x: x.astype(object)),
        ("lm", "", lambda x: x | {"value": x["value"] | {"frame": 1}}),
        ("lm", "", lambda x: x["value"]["design"]),
        ("lm", "", lambda x: x | {"value": x["value"] | {"spreads": x["value"]["effects"]}}),
        ("lm", "design.learnt.ns(z, 3)", lambda x: np.arange(30_000.0)),
        (
            "lm",
            "design.terms.0",
            lambda x: x | {"value": {k: v * 40 for k, v in x["value"].items()}},
        ),
        ("boost_numbers", "design.variables.a.levels", lambda x: x * 9),
        ("kmeans", "members", lambda x: np.full(x.size, 2**31 - 1)),
        ("kprototypes", "space.design.variables", reordered),
        ("gam", "design.smooths.0.bases.0.knots", lambda x: np.hstack([x, x])),
        ("loess_curve", "smoother.cells.halves", np.zeros_like),
        ("loess_curve", "smoother.degree", lambda x: 10**9),
        ("backfit_logistic", "bends.0.smooth.degree", lambda x: 10**9),
        ("backfit_logistic", "bends.0.shape.knots", lambda x: x * np.nan),
        ("hclust_tree", "n", lambda x: 10**9),
        ("dbscan_given", "members", lambda x: np.full(x.size, 2**31 - 1)),
        ("knn", "n", lambda x: 10**9),
        ("knn", "y", lambda x: np.full(x.size, 2**31 - 1)),
        ("text_kmeans", "members", lambda x: np.full(x.size, 2**31 - 1)),
        ("text_vectors", "groups", lambda x: np.full(x.size, 2**31 - 1)),
        ("text_vectors", "weights.indices", lambda x: x + 10**6),
        ("text_vectors", "weights.indices", lambda x: x.astype(float)),
        ("text_vectors", "weights.shape", lambda x: [-1, -1]),
    ],
)
def test_parts_that_cannot_be_are_refused_without_a_digest(name, field, change, path):
    write_members(path, changed(name, field, change))
    assert_refused(path)


def test_a_fault_that_only_use_reveals_names_the_file(path):
    write_members(path, changed("mlp", "weights.0", lambda x: x[:-1]))
    loaded = pickle.loads(pickle.dumps(bh.load(path)))
    with pytest.raises(ModelFileError, match=r"model\.bh' failed in predict"):
        loaded.predict(MIXED)
    with pytest.raises(TypeError, match="colour"):
        loaded.predict(MIXED, colour="red")


def header(shape, dtype="<f8"):
    stream, fields = io.BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def understate_sizes(path):
    content = bytearray(path.read_bytes())
    entry = content.index(b"PK\x01\x02")
    content[entry + 24 : entry + 28] = (100).to_bytes(4, "little")
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("member", "content", "method", "understated"),
    [
        ("0.npy", lambda: header((10**9,)), zipfile.ZIP_STORED, False),
        ("0.npy", lambda: header((0, 10**12)), zipfile.ZIP_STORED, False),
        ("0.npy", lambda: header((10**6,), "<U0"), zipfile.ZIP_STORED, False),
        ("0.npy", lambda: header((-1,)) + bytes(8), zipfile.ZIP_STORED, False),
        ("0.npy", lambda: header((3 * 10**6,)) + bytes(24 * 10**6), zipfile.ZIP_DEFLATED, False),
        ("model.json", lambda: b"[" * 10**5 + b"]" * 10**5, zipfile.ZIP_DEFLATED, False),
        ("model.json", lambda: b" " * 24 * 10**6, zipfile.ZIP_DEFLATED, False),
        ("model.json", lambda: b" " * 24 * 10**6, zipfile.ZIP_DEFLATED, True),
        ("model.json", lambda: b" " * 12 * 10**6, zipfile.ZIP_BZIP2, True),
    ],
)
def test_a_claim_of_great_size_takes_no_memory(member, content, method, understated, path):
    write_members(path, stored("lm") | {member: content()}, method)
    if understated:
        understate_sizes(path)
    bh.load(SAVED / "format1" / "lm.bh")
    tracemalloc.start()
    try:
        assert_refused(path)
        assert tracemalloc.get_traced_memory()[1] < 3 * 10**6
    finally:
        tracemalloc.stop()


def test_a_model_that_packs_as_well_as_a_bomb_still_opens(path, monkeypatch):
    monkeypatch.setattr(archive, "_SMALL", 1_000)
    data = MIXED.rename({"x": "x" * 90_000})
    (fit := bh.lm(f"y ~ {'x' * 90_000}", data)).save(path)
    assert bh.load(path).coefficients == fit.coefficients
