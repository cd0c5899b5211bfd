"""Fixtures that save a small file and read it."""

import pytest
import xlsxwriter

from betahat.data.files.reader import read_file


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as the content of a file."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    """Save sheets, each given as its rows, and give the path."""

    def workbook(corner=(0, 0), **sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for at, row in enumerate(rows):
                    sheet.write_row(corner[0] + at, corner[1], row)
        return path

    return workbook
