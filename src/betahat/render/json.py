"""A result as strict JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from betahat.core.characters import UNSAFE
from betahat.core.values import Cell, Columns, Finding
from betahat.render.cells import plain_cell


def result_json(glance: Mapping[str, Cell], tidy: Columns, findings: Sequence[Finding]) -> str:
    """The figures, an object for each row of the table, and the findings.

    Numbers keep their full precision. JSON has no NaN or infinity, so those are null.
    """
    document = {
        "glance": {name: _value(value) for name, value in glance.items()},
        "tidy": [
            dict(zip(tidy, map(_value, row), strict=True))
            for row in zip(*tidy.values(), strict=True)
        ],
        "findings": [asdict(finding) for finding in findings],
    }
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, indent=2)
    # The encoder escapes only the ASCII control codes. The line breaks left are its own.
    return "\n".join(
        UNSAFE.sub(lambda found: f"\\u{ord(found.group()):04x}", line) for line in text.split("\n")
    )


def _value(value: object) -> Cell:
    cell = plain_cell(value)
    return None if isinstance(cell, float) and math.isinf(cell) else cell
