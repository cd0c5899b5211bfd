"""The options that settle what a file leaves ambiguous."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral

from betahat.core.errors import OptionError
from betahat.core.options import require_choice, require_count
from betahat.data.columns import composed

# A character that text does not hold, for a file of one column.
ONE_COLUMN = "\x1f"
SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
SEPARATOR_NAMES |= {"none": ONE_COLUMN}


@dataclass(frozen=True)
class Settings:
    """The user's options. None leaves the matter to the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    dates: str | None = None
    ids: Collection[object] = ()

    def is_id(self, name: str) -> bool:
        """Whether this is a column of ids, in which 1.10 is not 1.1, nor 1e3 a thousand.

        `...` stands for every column.
        """
        return ... in self.ids or any(
            name.casefold() == composed(str(own)).casefold() for own in self.ids if own
        )

    def __post_init__(self) -> None:
        separators = [*",;\t| ", *SEPARATOR_NAMES, None]
        require_choice("separator", self.separator, separators)
        require_choice("decimal", self.decimal, [".", ",", None])
        require_choice("dates", self.dates, ["dmy", "mdy", None])
        if isinstance(self.sheet, Integral):
            require_count("sheet", self.sheet)
        elif not isinstance(self.sheet, str | None):
            raise OptionError(
                f"The option sheet must be a sheet's name or its number, but it is {self.sheet!r}."
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise OptionError(
                    "The option encoding must name a text encoding, such as 'utf-8' or 'cp1252', "
                    f"but it is {self.encoding!r}."
                ) from None


def spelt(option: str, value: str) -> str:
    """An option as it is typed in Python and on the command line."""
    flag = f'"{value}"' if " " in value else value
    return f'betahat.read(path, {option}="{value}") or --{option} {flag}'
