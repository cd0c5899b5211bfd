"""Random tables in random locales and layouts, and arbitrary bytes, by each way of reading."""

import csv
import io
import unicodedata
from contextlib import suppress
from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from betahat.core.errors import BetahatError
from betahat.data.files import delimited, pieces
from betahat.data.opening import open_file

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
NAMES = ["año", "body mass", "NA", "x", "preço (R$)", "región", "y2", "talla, cm"]
WORDS = ["São Paulo", "Perú", "None", "a, b", "c; d", 'the "best"', "two\nlines", "niño", "x|y"]
TITLES = [
    [],
    [["Ventas por región"]],
    [["Informe 2025"], []],
    [["Autor:", "Ana"], ["Fecha:", "2025-01-05"], []],
    [["Exportado por:", "Ana"], ["Filas:", "30"]],
]


@pytest.fixture(params=["small", "bulk", "pieces"])
def read(request, tmp_path, monkeypatch):
    """Gives the table that some bytes hold, and raises any column's problem."""
    if request.param == "bulk":
        monkeypatch.setattr(delimited, "HEAD_BYTES", 64)
    monkeypatch.setattr(pieces, "FIRST_BYTES", 700)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 500)

    def read(content, **options):
        (path := tmp_path / "t.csv").write_bytes(content)
        source = open_file(path, stream=request.param == "pieces", **options)
        frame = source.frame()
        for problem in source.origin.problems.values():
            raise BetahatError(problem)
        return frame

    return read


def column(rng, kind, n, marks, day):
    """Some values, and how the locale writes them."""
    local = str.maketrans(",.", marks)
    if kind == "whole":
        values = [rng.randint(-50, 90_000) for _ in range(n - 1)] + [950]
        grouping = rng.choice(["", ","])
        return values, [f"{x:{grouping}}".translate(local) for x in values]
    if kind == "decimal":
        places, size = rng.choice([1, 2, 4]), rng.choice([1, 100, 10**6])
        values = [round(rng.uniform(-size, size), places) for _ in range(n)]
        form, grouping = rng.choice(["{}", "{}", "{} €", "${}", "{}%"]), rng.choice(["", ","])
        return values, [form.format(f"{x:{grouping}.{places}f}".translate(local)) for x in values]
    if kind == "truth":
        values, words = (
            [rng.random() < 0.5 for _ in range(n)],
            rng.choice(["FALSE TRUE", "FALSO VERDADERO"]),
        )
        return values, [words.split()[x] for x in values]
    if kind == "date":
        values = [date(2024, 1, 1) + timedelta(rng.randrange(700)) for _ in range(n)]
        return values, [x.strftime(day) for x in values]
    ids = [f"{rng.randrange(9_000):05}" for _ in range(n)]
    values = ids if kind == "id" else rng.choices(WORDS, k=n)
    return values, [*values]


def table(rng, marks):
    """A frame, and its header and rows as text."""
    n, day = rng.choice([8, 30, 150]), rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"])
    columns, texts = {}, []
    for at, name in enumerate(rng.sample(NAMES, rng.randint(2, 5))):
        kind = rng.choice(["whole", "decimal", "decimal", "truth", "date", "id", "word"])
        values, cells = column(rng, kind, n, marks, day)
        missing = ["", "NA", "#N/A", *["NaN", "."] * (kind in ("whole", "decimal"))]
        for row in rng.sample(range(n - 1), rng.choice([0, 0, n // 6]) if at else 0):
            values[row], cells[row] = None, rng.choice(missing)
        columns[name] = values
        texts.append([name, *cells])
    return pl.DataFrame(columns), [[*row] for row in zip(*texts, strict=True)]


def saved(rng):
    """A frame, and the bytes of a file of it."""
    marks = rng.choice([",.", ".,"])
    frame, rows = table(rng, marks)
    separator = rng.choice(",;\t|" if marks == ",." else ";;\t|")
    if rng.random() < 0.2:
        rows = [[f" {cell} " for cell in row] for row in rows]
    if rng.random() < 0.2:
        rows = [[*row, ""] for row in rows]
    width = len(rows[0]) * (rng.random() < 0.5)
    for _ in range(rng.choice([0, 0, 3])):
        rows.insert(rng.randint(0, len(rows)), [])
    rows = [*rng.choice(TITLES), *rows, *rng.choice([[], [], [[], ["Fuente: INE"]]])]
    ending, text = rng.choice(["\n", "\r\n", "\r"]), io.StringIO()
    text.write(f"sep={separator}{ending}" * (rng.random() < 0.1))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    for row in rows:
        csv.writer(line := io.StringIO(), delimiter=separator, quoting=quoting).writerow(
            row + [""] * (width - len(row))
        )
        text.write(line.getvalue().removesuffix("\r\n") + ending)
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
    form = "NFC" if encoding == "cp1252" else rng.choice(["NFC", "NFD"])
    return frame, unicodedata.normalize(form, text.getvalue()).encode(encoding)


@seeded
@given(st.randoms(use_true_random=True))
def test_a_table_comes_back_or_is_refused_as_ambiguous(read, rng):
    frame, content = saved(rng)
    try:
        outcome = read(content)
    except BetahatError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert "nothing in the file shows" in outcome
    else:
        assert_frame_equal(outcome, frame, check_exact=True)


@seeded
@given(
    st.randoms(use_true_random=True),
    st.text('ab12.,;\t "\n\n\r\0é\\', max_size=30).map(str.encode) | st.binary(max_size=30),
)
def test_any_bytes_give_a_table_or_our_own_error(read, rng, junk):
    content = saved(rng)[1]
    cut = rng.randrange(len(content))
    for damaged in junk, junk * 60, content[:cut] + junk, content[:cut] + junk + content[cut:]:
        with suppress(BetahatError):
            assert read(damaged).height
