"""aslant demo"""

from pathlib import Path
from typing import Annotated

from typer import Option

from aslant.cli.console import plural, print_counts


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to fill.")] = Path(
        "aslant-demo"
    ),
) -> None:
    """Try the bundled model on a drawn harbour."""
    from aslant.api import demonstration

    found = demonstration.demo(output)
    print(f"{output / demonstration.SCENE} is a drawing of a harbour, not a photograph.")
    print(f"The bundled model found {plural(len(found), 'object')} in it:")
    print_counts(found.counts())
    print(f"Picture:   {output / demonstration.PICTURE}")
    print(f"Map layer: {output / demonstration.LAYER}")
    print(f"Explore:   aslant view {output / demonstration.SCENE}")
    print("Now try your own: aslant detect IMAGE.tif -o objects.gpkg --preview objects.png")
