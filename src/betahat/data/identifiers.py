"""Signs that a column identifies rows, and measures nothing."""

import re
import unicodedata

import numpy as np

from betahat.core.arrays import Floats

FEWEST_IDENTIFIED = 20
_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|obs|row|rowid|serial|uuid|no|nr|num|number)[\W_]*$|^id[\W_])"
    r"|[a-z](Id|ID|No|Number)$"
)
# These are matched against a name in lower case, without its accents, spaces and signs.
_THING = (
    "(user|usuario|cust|customer|client|cliente|account|cuenta|conta|order|pedido|student|alumno|"
    "aluno|estudiante|patient|paciente|subject|sujeto|case|caso|member|player|store|product|row)"
)
_NUMBER = "(id|no|nr|nro|num|number|numero|cod|code|codigo|key)"
_KEY = re.compile(
    rf"{_THING}{_NUMBER}|{_NUMBER}(de)?{_THING}|u?u?id|cod|codigo|cedula|dni|cpf|cnpj|nif|ruc|"
    r"matricula|mssv|phone|telefon[eo]|zip|zipcode|postcode|cep"
)
_KEY_PART = re.compile(r"(?i:(^|[\W_])id($|[\W_])|^cod[\W_])|[a-z](Id|ID)$")
_COUNTER = re.compile(rf"{_THING}|{_NUMBER}|n?|index|obs|serial|stt|unnamed0")


def named_as_identifier(name: str) -> bool:
    return bool(_NAME.search(name))


def too_dense(count: int, span: float, rows: int) -> bool:
    """Whether `count` different whole numbers, from a column of `rows`, are serial numbers.

    Measurements that lay within so small a `span` would repeat, in ten pairs at the least.
    """
    return count >= FEWEST_IDENTIFIED and span < max(1.2 * rows, count * count / 20)


def numbers_identify(name: str, sample: Floats, rows: int, first: bool) -> bool:
    """Whether whole numbers, sampled in order from a column of `rows`, only tell things apart.

    `first` says that it is the table's first column, where row numbers usually stand.
    """
    plain = "".join(x for x in unicodedata.normalize("NFKD", name).casefold() if x.isalnum())
    if _KEY.fullmatch(plain) or _KEY_PART.search(name):
        return True
    if np.unique(sample).size < 0.95 * sample.size or sample.size < 3:
        return False
    steps, long, counter = np.diff(sample), rows >= FEWEST_IDENTIFIED, _COUNTER.fullmatch(plain)
    rising = bool((steps > 0).all())
    if not long:
        # In a toy table, x can well be 1, 2, 3.
        return rising and bool(counter or (first and len(plain) > 2 and (steps == 1).all()))
    if counter or (named_as_identifier(name) and not plain.endswith("index")) or (rising and first):
        return True
    # A few dozen ranks, or ages, can differ in every row too.
    return (rising or rows >= 200) and too_dense(sample.size, float(np.ptp(sample)), rows)
