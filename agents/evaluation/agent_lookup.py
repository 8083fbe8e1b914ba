"""Turns what `evaluate` is given as its agent into entries: one, or one for each training run in a folder."""

from __future__ import annotations

import inspect
import os
import pathlib
import re
from collections.abc import Mapping
from typing import Any

from ... import recipes
from ...recipes.overrides import changed_fields
from ...recipes.recipe import without_code
from ..dqn import checkpoints
from ..labels import pipeline_hash, recipe_label
from ..loop import Agent
from . import agent_builders
from .jobs import Entry

MAX_RUNS = 2_000
_MAX_FOLDERS = 100_000


def is_folder_of_runs(agent: Any) -> bool:
    return _is_path(agent) and os.path.isdir(agent) and not pathlib.Path(agent, checkpoints.FILE_NAME).exists()


def find_builders(agent: Any, arguments: Mapping[str, Any] | None) -> dict[str, agent_builders.AgentBuilder]:
    """The runs in a folder, by their paths within it. Any other agent is one builder, under the empty path."""
    is_object = isinstance(agent, Agent) and not inspect.isclass(agent)
    is_reference = isinstance(agent, str) and ":" in agent and not _is_path(agent)
    if is_reference or (callable(agent) and not is_object):
        return {"": agent_builders.FromFunction(agent, arguments)}
    if arguments:
        raise ValueError(f"only a function that builds an agent takes arguments, got them for {agent!r:.100}")
    if is_object:
        return {"": agent_builders.FromObject(agent)}
    if agent == "random":
        return {"": agent_builders.Random()}
    if is_folder_of_runs(agent):
        return {
            folder.relative_to(agent).as_posix(): agent_builders.FromCheckpoint(folder)
            for folder in _run_folders(agent)
        }
    if _is_path(agent):
        return {"": agent_builders.FromCheckpoint(agent)}
    raise ValueError(
        "agent must be 'random', 'module:function' or the path of a checkpoint or a folder of runs that exists, "
        f"or from Python a function or an object with step(timestep) and reset(), got {agent!r:.200}"
    )


def make_entry(
    builder: agent_builders.AgentBuilder,
    recipe: str | recipes.Recipe | None,
    overrides: dict[str, Any],
    allow_other_recipe: bool,
    algorithm: str | None,
    run: str | int | None,
) -> Entry:
    """A checkpoint brings its recipe, its game, and its training seed as the run's name."""
    algorithm = _name("algorithm", algorithm, builder.name)
    if isinstance(builder, agent_builders.FromCheckpoint):
        trained = builder.description
        chosen = _recipe_for_checkpoint(trained, recipe, overrides, allow_other_recipe)
        default_run, only_game = str(trained.seed), trained.game
    else:
        chosen = recipes.get("dqn_zoo" if recipe is None else recipe, **overrides)
        default_run, only_game = "1", None
    builder.check(chosen)
    return Entry(builder, chosen, algorithm, _name("run", run, default_run), only_game)


def check_distinct(entries: Mapping[str, Entry]) -> None:
    paths: dict[tuple[str | None, ...], str] = {}
    for path, entry in entries.items():
        first = paths.setdefault((entry.algorithm, entry.run, entry.only_game, recipe_label(entry.recipe)), path)
        if first != path:
            raise ValueError(
                f"{first} and {path} would both be run {entry.run} of {entry.algorithm!r} in {entry.only_game}: "
                "leave out --run and --algorithm, or evaluate a folder that holds only one of them"
            )


def _is_path(agent: Any) -> bool:
    """The colon of a Windows drive is not that of `module:function`, which has no slashes."""
    if isinstance(agent, str):
        return agent != "random" and (os.path.exists(agent) or re.match(r"[A-Za-z]:.*[\\/]", agent) is not None)
    return isinstance(agent, os.PathLike)


def _name(kind: str, given: str | int | None, default: str) -> str:
    if given is not None and not str(given).strip("' \t\r\n"):
        raise ValueError(f"{kind} must be a name, got {given!r}: leave it out for {default!r}")
    return default if given is None else str(given)


def _run_folders(root: str | os.PathLike[str]) -> list[pathlib.Path]:
    def fail(error: OSError) -> None:  # Otherwise the runs in a folder that cannot be read would be left out.
        raise error

    runs, seen = [], set()
    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        real = os.path.realpath(folder)
        is_new, is_run = real not in seen, checkpoints.FILE_NAME in names
        seen.add(real)
        if is_new and is_run:
            runs.append(pathlib.Path(folder))
        subfolders[:] = sorted(name for name in subfolders if is_new and not is_run and not name.startswith("."))
        if len(runs) > MAX_RUNS or len(seen) > _MAX_FOLDERS:
            raise ValueError(f"{root} is past the limit of {MAX_RUNS:,} runs or {_MAX_FOLDERS:,} folders: name a part")
    if not runs:
        raise FileNotFoundError(
            f"there is no checkpoint in or below {root}: name the output_dir of `framestep train`, or a folder of those"
        )
    return runs


def _recipe_for_checkpoint(
    trained: checkpoints.Description, recipe: str | recipes.Recipe | None, overrides: dict[str, Any], allow_other: bool
) -> recipes.Recipe:
    chosen = recipes.get(trained.recipe_to_play(recipe), **overrides)
    pair = trained.recipe, without_code(chosen) if trained.own_code else chosen
    # Training gives any recipe a discount, which changes no action. As a stage, it shows only from the list without it.
    plays_alike = any(changed_fields(*order).keys() <= {"name", "additional_discount"} for order in (pair, pair[::-1]))
    if trained.own_code and (found := pipeline_hash(chosen)) != trained.golden_hash:
        if not allow_other:
            raise ValueError(
                f"the checkpoint was trained on other timesteps than recipe {chosen.name!r} gives (golden hash "
                f"{trained.golden_hash}, now {found}): name the recipe as it was, or give --allow_other_recipe"
            )
    elif plays_alike:
        return chosen if trained.own_code else trained.recipe
    if not allow_other:
        raise ValueError(
            f"the checkpoint was trained under recipe {recipe_label(trained.recipe)!r}, not "
            f"{recipe_label(chosen)!r}: leave the recipe's settings out, or give --allow_other_recipe"
        )
    return chosen
