"""aslant recipes"""

import json
from typing import Annotated

from typer import Argument


def recipes(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="Print this one's settings, as TOML.")
    ] = None,
) -> None:
    """List the recipes that `train` takes."""
    from aslant.training.recipes import RECIPES, find_recipe

    if name is None:
        width = max(map(len, RECIPES))
        for recipe in RECIPES.values():
            print(f"{recipe.name:{width}}  {recipe.summary}")
        return
    recipe = find_recipe(name)
    for setting, value in {"recipe": recipe.name, **recipe.settings}.items():
        print(f"{setting} = {json.dumps(value)}")
