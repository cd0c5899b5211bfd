"""Where a command's answer goes when it is a plain table."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter

from betahat.cli.common import require_separate

if TYPE_CHECKING:
    from betahat.data.source import Source


@Parameter(name="*", group=Group("Output", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Listing:
    """Where the table goes.

    Args:
        json: Print the table as JSON.
        output: Write the whole table to this CSV, xlsx or Parquet file.
    """

    json: bool = False
    output: Path | None = None

    def deliver(
        self,
        inputs: tuple[Path, ...],
        compute: Callable[[], Any],
        empty: str,
        source: "Source | None" = None,
    ) -> None:
        """`empty` is what to say of a table with no rows, and `source` is a table that was read."""
        from betahat.core.characters import safe_text
        from betahat.data.files.writer import write_file
        from betahat.data.opening import polars_frame
        from betahat.render.json import result_json
        from betahat.render.text import listing_text

        files, findings = (source.origin.files, source.origin.findings) if source else ((), ())
        require_separate((*inputs, *files), self.output)
        frame = polars_frame(compute())
        if self.output:
            write_file(frame, self.output)
        if self.json:
            print(result_json({"n": frame.height}, frame.to_dict(as_series=False), findings))
        elif not self.output:
            print(listing_text(_without_gaps(frame)) if frame.height else empty)
        for finding in findings:
            print(safe_text(finding.message), file=sys.stderr)


def _without_gaps(frame: Any) -> dict[str, Any]:
    """A missing text is shown as a blank, and a column of nothing else is left out."""
    return {
        own.name: (own if own.dtype.is_numeric() else own.cast(str).fill_null("")).to_list()
        for own in frame
        if own.null_count() < own.len()
    }


LISTING = Listing()
