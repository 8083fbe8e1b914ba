"""Writes golden files."""

from __future__ import annotations

import os
import pathlib
from typing import Any

from .. import recipes
from .._internal import files
from .._internal.files import Path
from ..environments.sources import Game
from ..recipes.recipe import has_code
from . import file_format, verifying, versions
from .checksums import SOURCES, trace
from .configuration import Pipeline, configure, own_wrappers
from .file_format import Record


def record(
    path: Path,
    pipeline: Pipeline | None = None,
    *,
    game: Game = "pong",
    recipe: str | recipes.Recipe = "dqn_zoo",
    seed: int = 1,
    steps: int = 100,
    overwrite: bool = False,
    **overrides: Any,
) -> None:
    """Writes a golden file: the hashes of every stage, on the synthetic frames and on a seeded game.

    Args:
        path: The JSON file to write.
        pipeline: Your own processor, or a function that builds one. The recipe then only starts and ends episodes.
        game: A game's name, or a function that builds an environment.
        seed: Seeds the game and the random actions.
        steps: How many steps of the game to play.
        overwrite: Whether an existing file may be replaced.
        **overrides: Replace the recipe's fields.

    Raises:
        ValueError: If the pipeline gives different results in two runs.
        FileExistsError: If the file exists and `overwrite` is off.
    """
    configuration = configure(pipeline, game=game, recipe=recipe, seed=seed, steps=steps, **overrides)
    _check_target(pathlib.Path(path), overwrite)
    own = has_code(configuration.recipe)
    traces = {name: trace(configuration, name) for name in SOURCES}
    wrappers = own_wrappers(configuration.recipe)
    recorded = Record(configuration, own, wrappers, versions.installed(own), configuration.stages(), traces)

    again = verifying.check(str(path), recorded, configuration)
    if again.layer == verifying.ENGINE:
        raise ValueError(again.report)
    if not again:
        raise ValueError(
            f"two runs differ in {again.layer} at timestep {again.timestep}, so no golden file could verify: "
            "seed whatever is random there, and forget all state in reset()"
        )
    with files.atomic_write(path, "w") as file:
        file.write(file_format.to_text(recorded))
        _check_target(pathlib.Path(path), overwrite)  # The file may have appeared while we were recording.


def _check_target(path: pathlib.Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a file: name one, such as golden.json")
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists already: replace it with --overwrite or overwrite=True")
