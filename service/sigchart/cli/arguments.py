"""Arguments and options that several commands take."""

import functools
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
MODEL_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)

FLOOR = click.option("--floor", type=int, help="Keep to this floor, if no table names floors.")
STRATEGY = click.option(
    "--strategy",
    type=click.Choice(["variance", "round-trip", "coverage", "random"]),
    default="variance",
    show_default=True,
)


def polygon_option(name: str, help: str) -> Callable[..., Any]:
    """An option that the command gets as a list of corners, or as None."""

    def corners(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
        return [corner.split(",") for corner in text.split()] if text else None

    return click.option(name, metavar="'X,Y X,Y X,Y ...'", callback=corners, help=help)


_METHODS = "auto (default), spca, fssn, pssn, resnet, cir-pca, cir-siamese or cir-resnet18."


def recipe_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the training flags. The command gets `recipe`, for `Recipe(**recipe)`."""

    @click.option("--method", metavar="M", help=_METHODS)
    @click.option("--gains-only", is_flag=True, default=None, help="Use path gains, not CIRs.")
    @click.option("--seed", type=int, help="Default: 0.")
    @click.option("--recipe", "file", type=INPUT_FILE, help="A TOML file of settings.")
    @click.option("--set", "pairs", metavar="NAME=VALUE", multiple=True, help="One more setting.")
    @functools.wraps(command)
    def with_recipe(file: Path | None, pairs: tuple[str, ...], **params: Any) -> Any:
        try:
            recipe = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--recipe") from None
        recipe |= {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
        flags = {name: params.pop(name) for name in ("method", "gains_only", "seed")}
        recipe |= {name: value for name, value in flags.items() if value is not None}
        return command(recipe=recipe, **params)

    return with_recipe
