"""The `aslant` command. Heavy imports wait inside each command, so that help is instant."""

import atexit
import gc
import sys
import warnings
from typing import Annotated

import typer

from aslant.cli.anchors import anchors
from aslant.cli.compare import compare
from aslant.cli.console import show_warning, stoppable, tell
from aslant.cli.convert import convert
from aslant.cli.demo import demo
from aslant.cli.detect import detect
from aslant.cli.evaluate import evaluate
from aslant.cli.export import export
from aslant.cli.inspect import inspect
from aslant.cli.recipes import recipes
from aslant.cli.train import train
from aslant.cli.view import view
from aslant.errors import AslantError, AslantWarning

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo,
    detect,
    view,
    train,
    evaluate,
    export,
    inspect,
    convert,
    recipes,
    anchors,
    compare,
):
    app.command()(stoppable()(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"aslant {version('aslant')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find oriented objects in aerial, satellite and industrial images."""


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # a last search for garbage would take a quarter of a short job
    with warnings.catch_warnings(action="always", category=AslantWarning):
        warnings.showwarning = show_warning
        try:
            app(arguments, prog_name="aslant")
        except AslantError as error:
            tell(f"error: {error}")
            sys.exit(1)
        except MemoryError:
            tell("error: out of memory; finished scenes and checkpoints are kept")
            sys.exit(1)
