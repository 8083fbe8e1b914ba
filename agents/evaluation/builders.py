"""The kinds of agent that `evaluate` takes. Each builds an agent for an episode, also in another process."""

from __future__ import annotations

import functools
import inspect
import json
import os
import pathlib
import re
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
from absl import flags as absl_flags

from ... import processors, recipes
from ..._internal import files, imports, states
from ...environments.games import settings_of
from ...environments.sources import Game
from ...processors import trials
from ...recipes.making import as_played
from ..dqn import checkpoints
from ..dqn.settings import summary
from ..labels import HASH_DIGITS, argument_label
from ..loop import Agent, Batched, RandomAgent

MAX_RUNS = 2_000
_MAX_FOLDERS = 100_000
_OFFERED = ("num_actions", "seed", "game", "processor", "action_spec")


class Builder:
    label: str  # Names the agent in the score file. Whether it is still the same agent shows only in play.
    algorithm: str  # This and `run` hold unless the user gives others.
    run = "1"
    only_game: str | None = None
    takes_frames = False  # Whether the agent runs a pipeline itself. If not, it gets processed timesteps.

    def recipe_for(
        self, game: Game, recipe: str | recipes.Recipe | None, overrides: dict[str, Any], allow_other: bool
    ) -> recipes.Recipe:
        """What is really played in `game`."""
        return as_played(game, "dqn_zoo" if recipe is None else recipe, **overrides)

    def check(self, recipe: recipes.Recipe, frames: dm_env.Environment) -> None:
        """Objects, before any play, if the agent will not see what `recipe` makes of `frames`."""
        if self.takes_frames and recipe.observe:
            raise ValueError(
                f"{self.algorithm} runs its own processor, so it would not see observe={recipe.observe}: "
                "leave that out, or let the agent take processed timesteps"
            )

    def load(self) -> None:
        """Does a worker's imports. They may draw random numbers, so they come before an episode's seeding."""

    def build(self, frames: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        """An agent for one episode of `frames`."""
        raise NotImplementedError

    def advice(self, error: BaseException) -> str:
        """A likely way out of `error`, as the end of a message."""
        return ""


class Random(Builder):
    label = algorithm = "random"

    def build(self, frames: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        # The pipeline gives the same timesteps on the environment's side, and is faster there.
        return RandomAgent(frames.action_spec(), seed, processor=lambda timestep: timestep)


class FromCheckpoint(Builder):
    """Holds the network itself: other machines lack the file, and a training run may replace it meanwhile."""

    takes_frames = True

    def __init__(self, path: files.Path) -> None:
        with checkpoints.read(path) as (trained, members):
            self._trained, self._weights = trained, states.decode(members["network"])
        self.load()
        self.label = f"checkpoint {trained.weights_hash[:HASH_DIGITS]} epsilon={trained.settings.evaluation_epsilon}"
        self.algorithm = f"DQN {summary(trained.settings, trained.steps)}".strip()
        self.run, self.only_game = str(trained.seed), trained.game

    def recipe_for(
        self, game: Game, recipe: str | recipes.Recipe | None, overrides: dict[str, Any], allow_other: bool
    ) -> recipes.Recipe:
        return self._trained.recipe_to_play(recipe, settings_of(str(game)) | overrides, allow_other)

    def load(self) -> None:
        imports.require("torch", extra="train")

    def build(self, frames: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        weights = {name: array.copy() for name, array in self._weights.items()}  # Ray's arrays are read-only.
        return checkpoints.build_agent(self._trained.settings, weights, recipe, frames, seed)


class FromFunction(Builder):
    """The agents that a user's function builds. It is given as itself, or as `module:function`."""

    def __init__(self, function: str | Callable[..., Any], arguments: Mapping[str, Any] | None = None) -> None:
        self._source, self._arguments = for_workers(function), dict(arguments or {})
        for value in self._arguments.values():
            _require_plain(value)
        self.label = self.algorithm = _call_label(function, self._arguments)

        signature = inspect.signature(_loaded(self._source))
        self._wanted = [name for name in _OFFERED if name in signature.parameters]
        self.takes_frames = "processor" in self._wanted
        if taken := [name for name in _OFFERED if name in self._arguments]:
            raise ValueError(f"evaluate gives the agent its {taken[0]}: leave that out of the agent's arguments")
        try:
            signature.bind(**dict.fromkeys(self._wanted), **self._arguments)
        except TypeError as error:
            raise TypeError(
                f"{_call_label(function, {})} can only ask for {', '.join(_OFFERED)}, and must take just the other "
                f"arguments that --agent_argument or agent_arguments= gives it ({error})"
            ) from error

    def build(self, frames: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        processor = recipe.processor()
        processors.reseed(processor, seed)
        spec = frames.action_spec()
        offer = dict(zip(_OFFERED, (getattr(spec, "num_values", None), seed, game, processor, spec), strict=True))
        if "num_actions" in self._wanted and offer["num_actions"] is None:
            raise TypeError(f"the game's actions are {spec!r:.200}, which has no num_actions: take `action_spec`")
        agent = _loaded(self._source)(**{name: offer[name] for name in self._wanted}, **self._arguments)
        if not isinstance(agent, Agent):
            raise TypeError(f"it must return an agent with step(timestep) and reset(), got {agent!r:.100}")
        return agent

    def load(self) -> None:
        _loaded(self._source)

    def advice(self, error: BaseException) -> str:
        if isinstance(error, absl_flags.UnparsedFlagAccessError):
            return ". Workers parse no flags: take the argument `processor`, and give settings with --agent_argument"
        if not self.takes_frames and "(rgb, lives)" in str(error):
            return ". The agent was given processed timesteps: to get raw frames, take the argument `processor`"
        return ""


class FromObject(Builder):
    """An agent object, which plays every episode itself. One that has a `processor` gets raw frames."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._processor = agent, getattr(agent, "processor", None)
        self.label, self.algorithm = f"object {_call_label(type(agent), {})}", type(agent).__name__
        self.takes_frames = self._processor is not None

    def check(self, recipe: recipes.Recipe, frames: dm_env.Environment) -> None:
        super().check(recipe, frames)
        spec = frames.observation_spec()
        if self.takes_frames and _seen_through(self._processor, spec) != _seen_through(recipe.processor(), spec):
            raise ValueError(
                f"the agent's processor gives other timesteps than recipe {recipe.name!r}, which the score file would "
                "name: give evaluate the recipe and the settings that the agent was built with"
            )

    def build(self, frames: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        return self._agent

    def advice(self, error: BaseException) -> str:
        if not self.takes_frames and "(rgb, lives)" in str(error):
            return ". The agent was given processed timesteps: to get raw frames, keep its pipeline as `processor`"
        return ""


class FromBatched(Builder):
    """It builds no agent: the policy stays in the caller's process."""

    def __init__(self, policy: Batched) -> None:
        self.policy, self.algorithm = policy, _call_label(policy.act, {})
        self.label = f"batched {self.algorithm}"


def is_folder_of_runs(agent: Any) -> bool:
    return _is_path(agent) and (path := files.user_path(agent)).is_dir() and not (path / checkpoints.FILE_NAME).exists()


def find(agent: Any, arguments: Mapping[str, Any] | None) -> dict[str, Builder]:
    """The runs in a folder, by their paths within it. Any other agent is one builder, under the empty path."""
    is_object = isinstance(agent, Agent) and not inspect.isclass(agent)
    is_reference = isinstance(agent, str) and ":" in agent and not _is_path(agent)
    if is_reference or (callable(agent) and not is_object):
        return {"": FromFunction(agent, arguments)}
    if arguments:
        raise ValueError(f"only a function that builds an agent takes arguments, got them for {agent!r:.100}")
    if is_object:
        return {"": FromObject(agent)}
    if isinstance(agent, Batched):
        return {"": FromBatched(agent)}
    if agent == "random":
        return {"": Random()}
    if is_folder_of_runs(agent):
        root = files.user_path(agent)
        return {folder.relative_to(root).as_posix(): FromCheckpoint(folder) for folder in _run_folders(root)}
    if _is_path(agent):
        return {"": FromCheckpoint(files.user_path(agent))}
    raise ValueError(
        "agent must be 'random', 'module:function' or the path of a checkpoint or a folder of runs that exists, or "
        f"from Python a function, a Batched policy or an object with step(timestep) and reset(), got {agent!r:.200}"
    )


def for_workers(function: str | Callable[..., Any]) -> str | Callable[..., Any]:
    """Each worker imports a module for itself. It never imports the user's script, so that function travels."""
    is_the_scripts = isinstance(function, str) and function.partition(":")[0].strip() == "__main__"
    return _loaded(function) if is_the_scripts else function


def _loaded(function: str | Callable[..., Any]) -> Callable[..., Any]:
    return imports.load_function(function) if isinstance(function, str) else function


def _call_label(function: str | Callable[..., Any], arguments: Mapping[str, Any]) -> str:
    """`module:function`, and then its arguments, with those of a partial."""
    positional: tuple[Any, ...] = ()
    while isinstance(function, functools.partial):
        positional, arguments = function.args + positional, {**function.keywords, **arguments}
        function = function.func
    if not isinstance(function, str):
        named = function if hasattr(function, "__qualname__") else type(function)
        function = f"{named.__module__}:{named.__qualname__}"
    keywords = (f"{name}={argument_label(arguments[name])}" for name in sorted(arguments))
    return " ".join([function, *map(argument_label, positional), *keywords])


def _require_plain(argument: Any) -> None:
    try:
        json.dumps(argument, default=os.fspath)
    except TypeError as error:
        raise TypeError(
            f"an agent's argument must be a number, text, a path, or a list or dict of those, got {argument!r:.100}"
        ) from error


def _seen_through(processor: Any, spec: Any) -> str | None:
    """Training adds a discount to any recipe, and that changes no action."""
    return trials.fingerprint(processors.Sequential(processor, processors.ScaleDiscount(0.0)), spec)


def _is_path(agent: Any) -> bool:
    """The colon of a Windows drive is not that of `module:function`, which has no slashes."""
    if isinstance(agent, str) and agent != "random":
        return os.path.exists(files.user_path(agent)) or re.match(r"[A-Za-z]:.*[\\/]", agent) is not None
    return isinstance(agent, os.PathLike)


def _run_folders(root: pathlib.Path) -> list[pathlib.Path]:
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
