"""Saved files that are still valid zips but have been altered, and a worker that tries them.

`python -m tests.results.altering SEED COUNT [NAME ...]` tries COUNT alterations of each stored
model, and prints a line for each fault. With NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own,
a kernel that leaves its arrays is a fault too.
"""

import faulthandler
import io
import json
import random
import sys
import tempfile
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np

import betahat as bh
from tests.support import table

SAVED = Path(__file__).with_name("saved")
GONE = object()
STRANGERS = [
    *(GONE, None, True, 0, -1, 1.5, "", "x", [], [[]], ["x"], [0]),
    *(
        {"type": "map", "value": {}},
        {"type": "array", "value": 0},
        {"type": "float", "value": "nan"},
    ),
]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def without_digest(members):
    """The file as it would be had it been saved with no digest, which would refuse any change."""
    document = json.loads(members["model.json"])
    document.pop("has_digest", None)
    kept = {name: content for name, content in members.items() if name != "digest"}
    return kept | {"model.json": json.dumps(document)}


def places(node, path=()):
    """Every field and the first items of every list, with the keys that lead there."""
    yield path, node
    if isinstance(node, list):
        for i, item in enumerate(node[:2]):
            yield from places(item, (*path, i))
    elif isinstance(node, dict) and isinstance(node["value"], dict):
        for name, item in node["value"].items():
            yield from places(item, (*path, "value", name))


def other_values(node, rng):
    yield rng.choice(STRANGERS)
    if isinstance(node, bool):
        yield not node
    elif isinstance(node, int):
        yield from (0, -1, node + 1, node - 1, 10**9, 2**32, 10**30)
    elif isinstance(node, float):
        yield from (0.0, -node, 1e300, 1e-300)
        yield from ({"type": "float", "value": x} for x in ("nan", "inf"))
    elif isinstance(node, str):
        yield from ("\ud800$\\\x1b", "a", "poly(x, 3)")
    elif isinstance(node, list):
        yield from ([], node[:-1], node[::-1], node + node[-1:], node * 9)
    elif isinstance(node, dict) and isinstance(node["value"], dict):
        yield node | {"value": node["value"] | {"frame": 1}}
        yield node | {"value": dict(reversed(node["value"].items()))}


def other_arrays(x, rng):
    yield from {"flat": x.ravel(), "deeper": x[None], "turned": x.T}.items()
    yield "by columns", np.asfortranarray(x)
    for axis in range(x.ndim):
        for size in (0, 1, x.shape[axis] - 1, 3 * x.shape[axis]) if x.size else ():
            yield f"{size} along {axis}", x.take(range(size), axis, mode="wrap")
        yield f"longer along {axis}", np.zeros(np.add(x.shape, np.arange(x.ndim) == axis), x.dtype)
    for dtype in (
        () if x.dtype.names or x.dtype.kind == "U" else ("f4", "f8", "i1", "u8", "?", "U3")
    ):
        yield dtype, x.astype(dtype)
    yield "reversed", np.flip(x)
    for field in (x.dtype.names or [...]) if x.size and x.dtype.kind != "U" else ():
        floats = x[field].dtype.kind == "f"
        for value in (0, -1, np.nan, np.inf, 1e300) if floats else (0, 1, -1, 255, 2**31 - 1):
            for cells in (slice(None), rng.randrange(x.size)):
                changed = x.copy()
                changed[field].flat[cells] = np.array(value).astype(x[field].dtype)
                yield f"{field} {cells} = {value}", changed


def alterations(members, rng, most_places=None):
    """For each alteration its description, and the name and new content of a member."""
    every = list(places(json.loads(members["model.json"])["result"], ("result",)))
    for path, node in rng.sample(every, min(most_places or len(every), len(every))):
        where = ".".join(str(key) for key in path if key != "value")
        for value in other_values(node, rng):
            yield f"{where} = {value!a:.50}", "model.json", (path, value)
        if isinstance(node, dict) and node["type"] == "array":
            name = f"{node['value']}.npy"
            with np.errstate(all="ignore"):
                arrays = list(other_arrays(np.load(io.BytesIO(members[name])), rng))
            for how, array in arrays:
                yield f"{where}: {how}", name, array


def altered(members, name, change):
    if name != "model.json":
        np.save(stream := io.BytesIO(), change)
        return members | {name: stream.getvalue()}
    (*path, last), value = change
    parent = document = json.loads(members[name])
    for key in path:
        parent = parent[key]
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value
    return members | {name: json.dumps(document).encode()}


def uses(result, *, drawn):
    """What can be asked of a result without its rows."""
    yield lambda: str(result).encode()
    for kind in (None, *result._plot_kinds) if drawn else ():
        yield lambda kind=kind: result.plot(kind).savefig(io.BytesIO(), format="png", dpi=20)
    if hasattr(result, "predict"):
        yield lambda: result.predict(table("mixed")[:40])
    if hasattr(result, "recommend"):
        yield result.recommend
        yield lambda: result.similar(result.base.ratings.items.array.tolist()[0])
        yield lambda: result.similar(user=result.base.ratings.users.array.tolist()[0])
    if hasattr(result, "search"):
        yield lambda: result.search(" ".join(result.vocabulary.terms[:9]), explain=True)
        yield lambda: result.similar(result.ids.array.tolist()[0], explain=True)


def faults(path, *, drawn=False):
    """The errors from loading and using a file that are not a sound refusal."""
    errors, result = [], None
    try:
        result = bh.load(path)
    except Exception as error:
        errors.append(error)
    for use in uses(result, drawn=drawn) if result is not None else ():
        try:
            use()
        except Exception as error:
            errors.append(error)
    for error in errors:
        cause = error.__cause__ or error
        strayed = isinstance(cause, IndexError) and str(cause) == "index is out of bounds"
        unnamed = result is None and str(path) not in str(error)
        if strayed or unnamed or isinstance(cause, MemoryError):
            yield cause
        elif not isinstance(error, bh.BetahatError):
            yield error


def main(seed, count, *names):
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2)
    warnings.simplefilter("ignore")
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder:
        for saved in sorted(SAVED.glob("*/*.bh")):
            if names and saved.stem not in names:
                continue
            rng, members = random.Random(f"{seed}{saved.stem}"), without_digest(members_of(saved))
            every = list(alterations(members, rng, int(count)))
            for how, name, change in rng.sample(every, min(int(count), len(every))):
                # If the process dies, this is the last line of its standard error.
                print(saved.stem, how, file=sys.stderr, flush=True)
                write_members(path := Path(folder, "altered.bh"), altered(members, name, change))
                for error in faults(path, drawn=rng.random() < 0.01):
                    place = traceback.extract_tb(error.__traceback__)[-1]
                    print(f"{saved.stem} {how}: {error!a:.90} in {place.name}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
