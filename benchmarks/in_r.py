"""Running a peer in R, which times itself so that its start-up and reading do not count."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

SCRIPT = """
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
seconds <- system.time(values <- {{ {code} }})[["elapsed"]]
timed <- list(seconds = if (exists("own")) own else seconds, values = I(unname(values)))
cat(jsonlite::toJSON(timed, digits = NA, auto_unbox = TRUE))
"""


@dataclass(frozen=True)
class Timed:
    seconds: float
    values: list


def in_r(code, frame):
    """The numbers that `code` gives on the frame, which it knows as `data`.

    The code may set `own` to the seconds that count.
    """
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data.csv"), Path(folder, "peer.R")
        frame.to_csv(data, index=False)
        script.write_text(SCRIPT.format(code=code))
        done = subprocess.run(["Rscript", script, data], capture_output=True, text=True, check=True)
    return Timed(**json.loads(done.stdout))
