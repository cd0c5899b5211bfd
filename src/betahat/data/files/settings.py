"""The options that settle what a file leaves ambiguous."""

from dataclasses import dataclass
from numbers import Integral

from betahat.core.errors import OptionError
from betahat.core.options import require_choice, require_count
from betahat.data.columns import composed

SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}


@dataclass(frozen=True)
class Settings:
    """The user's options. None leaves the matter to the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    dates: str | None = None
    verbatim: str | None = None

    def is_verbatim(self, name: str) -> bool:
        """Whether this is the column that is to stay text, whatever it looks like."""
        return self.verbatim is not None and name.casefold() == composed(self.verbatim).casefold()

    def __post_init__(self) -> None:
        separators = [*SEPARATOR_NAMES.values(), *SEPARATOR_NAMES, None]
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
