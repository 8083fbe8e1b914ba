"""Builds an agent for each game of an evaluation, in a form that travels to other processes and machines."""

from __future__ import annotations

import abc
import functools
import hashlib
import inspect
import json
import os
import pathlib
import sys
import warnings
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import dm_env
from absl import flags as absl_flags

from ... import processors, recipes
from ..._internal import imports, states
from ..dqn import checkpoints
from ..dqn.settings import summary
from ..loop import Agent, RandomAgent

_OFFERED = ("num_actions", "seed", "game", "processor", "action_spec")
_HASH_DIGITS = 12


class AgentBuilder(abc.ABC):
    name: str  # The algorithm's name, unless the user gives one.
    label: str  # Names the agent in the score file, and changes when the agent does.
    recognizable = True  # False where the label cannot tell this agent from a changed one.
    takes_frames = False  # Whether the agent runs a pipeline itself. If not, it gets processed timesteps.

    def advice(self, error: BaseException) -> str:
        """A likely way out of `error`, as the end of a message."""
        return ""

    def check(self, recipe: recipes.Recipe) -> None:
        """Objects, before any game, if the agent will not see what `recipe` says."""
        if self.takes_frames and recipe.observe:
            raise ValueError(
                f"{self.name} runs its own processor, so it would not see observe={recipe.observe}: "
                "leave that out, or let the agent take processed timesteps"
            )

    def prepare(self) -> None:  # noqa: B027
        """Does a worker's imports, which may draw random numbers, before the generators are seeded."""

    @abc.abstractmethod
    def build(self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        """An agent for one game in `environment`."""


class Random(AgentBuilder):
    name = label = "random"

    def build(self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        # The pipeline gives the same timesteps on the environment's side, and is faster there.
        return RandomAgent(environment.action_spec(), seed, processor=lambda timestep: timestep)


class FromCheckpoint(AgentBuilder):
    """Holds the network itself: other machines lack the file, and a training run may replace it meanwhile."""

    takes_frames = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        with checkpoints.read(path) as (self.description, members):
            self._weights = states.decode(members["network"])
        self.prepare()
        settings = self.description.settings
        self.name = f"DQN {summary(settings, self.description.steps)}".strip()
        self.label = f"checkpoint {self.description.weights_hash[:_HASH_DIGITS]} epsilon={settings.evaluation_epsilon}"

    def prepare(self) -> None:
        imports.require("torch", extra="train")

    def build(self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        weights = {name: array.copy() for name, array in self._weights.items()}  # Ray's arrays are read-only.
        return checkpoints.build_agent(self.description.settings, weights, recipe, environment, seed)


class FromFunction(AgentBuilder):
    """The agents that a user's function builds. It is given as itself, or as `module:function`."""

    def __init__(self, function: str | Callable[..., Any], arguments: Mapping[str, Any] | None = None) -> None:
        self._reference = function if isinstance(function, str) else _reference_to(_unwrapped(function))
        # Each worker imports a module for itself. It never imports the user's script, so that function travels.
        travels = not isinstance(function, str) or function.partition(":")[0].strip() == "__main__"
        self._source = _loaded(function) if travels else function
        self._arguments = dict(sorted((arguments or {}).items()))
        self.name = " ".join(
            [self._reference, *(f"{name}={_as_json(value)}" for name, value in self._arguments.items())]
        )
        self.label, self.recognizable = self._current_label(), not travels

        signature = inspect.signature(_loaded(self._source))
        self._wanted = [name for name in _OFFERED if name in signature.parameters]
        self.takes_frames = "processor" in self._wanted
        if taken := [name for name in _OFFERED if name in self._arguments]:
            raise ValueError(f"evaluate gives the agent its {taken[0]}: leave that out of the agent's arguments")
        try:
            signature.bind(**dict.fromkeys(self._wanted), **self._arguments)
        except TypeError as error:
            raise TypeError(
                f"{self._reference} can only ask for {', '.join(_OFFERED)}, and must take just the other arguments "
                f"that --agent_argument or agent_arguments= gives it ({error})"
            ) from error

    def _current_label(self) -> str:
        function = _unwrapped(_loaded(self._source))
        return _label(
            self.name, sys.modules.get(self._reference.partition(":")[0].strip()), inspect.getmodule(function)
        )

    def advice(self, error: BaseException) -> str:
        if isinstance(error, absl_flags.UnparsedFlagAccessError):
            return ". Workers parse no flags: take the argument `processor`, and give settings with --agent_argument"
        if not self.takes_frames and "(rgb, lives)" in str(error):
            return ". The agent was given processed timesteps: to get raw frames, take the argument `processor`"
        return ""

    def prepare(self) -> None:
        if isinstance(self._source, str) and self._current_label() != self.label:
            raise ValueError("its source file has changed, or differs on this machine: use one version throughout")

    def build(self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        processor = recipe.processor()
        processors.reseed(processor, seed)
        spec = environment.action_spec()
        offer = dict(zip(_OFFERED, (getattr(spec, "num_values", None), seed, game, processor, spec), strict=True))
        if "num_actions" in self._wanted and offer["num_actions"] is None:
            raise TypeError(f"the game's actions are {spec!r:.200}, which has no num_actions: take `action_spec`")
        agent = _loaded(self._source)(**{name: offer[name] for name in self._wanted}, **self._arguments)
        if not isinstance(agent, Agent):
            raise TypeError(f"it must return an agent with step(timestep) and reset(), got {agent!r:.100}")
        return agent


class FromObject(AgentBuilder):
    """An agent object, which plays every game itself. One that has a `processor` gets raw frames."""

    recognizable = False

    def __init__(self, agent: Agent) -> None:
        self._agent, self._processor = agent, getattr(agent, "processor", None)
        self.name, self.takes_frames = type(agent).__name__, self._processor is not None
        self.label = _label(f"object {_reference_to(type(agent))}", inspect.getmodule(type(agent)))

    def advice(self, error: BaseException) -> str:
        if not self.takes_frames and "(rgb, lives)" in str(error):
            return ". The agent was given processed timesteps: to get raw frames, keep its pipeline as `processor`"
        return ""

    def check(self, recipe: recipes.Recipe) -> None:
        super().check(recipe)
        if self._processor is not None and repr(self._processor) != repr(recipe.processor()):
            warnings.warn(
                f"the agent's processor is not the pipeline of recipe {recipe.name!r}, which the score file will "
                "name: give evaluate the recipe and the settings that the agent was built with",
                stacklevel=2,
            )

    def build(self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int) -> Agent:
        return self._agent


def _loaded(function: str | Callable[..., Any]) -> Callable[..., Any]:
    return imports.load_function(function) if isinstance(function, str) else function


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, functools.partial):
        function = function.func
    return function


def _reference_to(function: Callable[..., Any]) -> str:
    return f"{function.__module__}:{getattr(function, '__qualname__', type(function).__qualname__)}"


def _as_json(value: Any) -> str:
    """An argument becomes part of the agent's label, so it must have a text that says all about it."""
    try:
        return json.dumps(value, default=os.fspath, ensure_ascii=False)
    except TypeError as error:
        raise TypeError(
            f"an agent's argument must be a number, text, a path, or a list or dict of those, got {value!r:.100}"
        ) from error


def _label(name: str, *modules: ModuleType | None) -> str:
    paths = dict.fromkeys(filter(os.path.isfile, (getattr(module, "__file__", None) or "" for module in modules)))
    # Without line ends, which differ between one machine's checkout and another's.
    source = b"\n".join(line for path in paths for line in pathlib.Path(path).read_bytes().splitlines())
    return f"{name} {hashlib.sha256(name.encode() + source).hexdigest()[:_HASH_DIGITS]}"
