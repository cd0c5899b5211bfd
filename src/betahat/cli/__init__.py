"""The command line. Heavy libraries load only once a command runs."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Group, Parameter

from betahat.cli import (
    additive,
    boosting,
    borrowed,
    categorical,
    classical,
    clusters,
    discriminants,
    ensembles,
    experiments,
    explore,
    hierarchies,
    judging,
    models,
    nonlinear,
    planning,
    projections,
    pursuit,
    recommending,
    regression,
    resampling,
    smoothers,
    text,
    trees,
    workflow,
)
from betahat.cli.common import UNTIL_THE_END
from betahat.core.characters import safe_text
from betahat.core.errors import BetahatError, BetahatWarning
from betahat.core.version import VERSION

_HELP = """Statistical learning with R's answers: from a table to a fitted, checked model.

Try it on data that comes with betahat:

    betahat lm "body_mass_g ~ flipper_length_mm + species" example:penguins
"""

app = App(
    name="betahat",
    help=_HELP,
    version=VERSION,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
    print_error=False,
    exit_on_error=False,
)
_AREAS = {
    "First look": (explore,),
    "Regression": (regression, workflow, categorical),
    "Curves": (smoothers, additive, pursuit, nonlinear),
    "Classifiers, trees and ensembles": (discriminants, borrowed, trees, boosting, ensembles),
    "Judging a model": (judging, resampling),
    "Clusters and projections": (clusters, hierarchies, projections),
    "Tests and experiments": (classical, planning, experiments),
    "Text and recommenders": (text, recommending),
    "Saved results": (models,),
}
for place, (title, areas) in enumerate(_AREAS.items()):
    group = Group(title, sort_key=place)
    commands: list[Any] = [command for area in areas for command in area.COMMANDS]
    for order, command in enumerate(commands):
        if isinstance(command, App):
            command.group, command.sort_key = group, order
            app.command(command)
        else:
            app.command(command, group=group, sort_key=order)


def run(arguments: Sequence[str]) -> int:
    """Run a command and give its exit status."""
    try:
        with warnings.catch_warnings(), UNTIL_THE_END:
            # Each of these is also a finding, which the output shows.
            warnings.simplefilter("ignore", BetahatWarning)
            app(list(arguments))
        sys.stdout.flush()
    except (BetahatError, CycloptsError, MemoryError) as error:
        message = (
            "There is not enough memory for this." if isinstance(error, MemoryError) else error
        )
        print(f"betahat: {safe_text(str(message), keep_newlines=True)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("betahat: Stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # Python flushes standard output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def main() -> NoReturn:
    # Searching the libraries' objects for garbage, as they load and at the exit, would take a
    # fifth of a short command's time.
    gc.set_threshold(*gc.get_threshold()[:2], 1_000)
    atexit.register(gc.freeze)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = run(sys.argv[1:])
    if status == 130:
        # A library's thread that cannot be interrupted would hold up a normal exit.
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)
