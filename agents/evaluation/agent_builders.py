"""The agents that can be evaluated, in a form that travels to other processes and machines."""

from __future__ import annotations

import abc
import functools
import hashlib
import inspect
import json
import os
import pathlib
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import dm_env
from absl import flags as absl_flags

from ... import environments, processors, recipes
from ..._internal import extras, loading
from ..dqn import checkpoints
from ..dqn.settings import summary
from ..loop import Agent
from ..random_agent import RandomAgent

_OFFERED = ("num_actions", "seed", "game", "processor")
_HASH_DIGITS = 12


class AgentBuilder(abc.ABC):
    name: str  # The algorithm's name, unless the user gives one.
    label: str  # Names the agent in the score file, and changes when the agent does.
    recognizable = True  # False where the label cannot tell this agent from a changed one.

    def advice(self, error: BaseException) -> str:
        """A likely way out of `error`, as the end of a message."""
        return ""

    def check(self, recipe: recipes.Recipe) -> None:  # noqa: B027
        """Warns, before any game, if the agent will not see what `recipe` says."""

    def prepare(self) -> None:  # noqa: B027
        """Does a worker's imports, which may draw random numbers, before the generators are seeded."""

    @abc.abstractmethod
    def enter(
        self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int
    ) -> tuple[Agent, dm_env.Environment]:
        """An agent, and what it plays in: the raw `environment`, or that behind the recipe's pipeline."""


class Random(AgentBuilder):
    name = label = "random"

    def enter(
        self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int
    ) -> tuple[Agent, dm_env.Environment]:
        # The pipeline gives the same timesteps on the environment's side, and is faster there.
        agent = RandomAgent(environment.action_spec().num_values, seed, processor=lambda timestep: timestep)
        return agent, environments.ProcessedEnvironment(environment, recipe.processor())


class FromCheckpoint(AgentBuilder):
    """Holds the network itself: other machines lack the file, and a training run may replace it meanwhile."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        with checkpoints.read(path) as (self.description, members), tempfile.TemporaryDirectory() as folder:
            extras.require("torch", extra="train")
            without_replay = pathlib.Path(folder, checkpoints.FILE_NAME)
            checkpoints.write(without_replay, self.description, {"network": members["network"]})
            self._file = without_replay.read_bytes()
        settings = self.description.settings
        self.name = f"DQN {summary(settings, self.description.steps)}".strip()
        self.label = f"checkpoint {self.description.weights_hash[:_HASH_DIGITS]} epsilon={settings.evaluation_epsilon}"

    def prepare(self) -> None:
        extras.require("torch", extra="train")

    def enter(
        self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int
    ) -> tuple[Agent, dm_env.Environment]:
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, checkpoints.FILE_NAME).write_bytes(self._file)
            return checkpoints.load_agent(folder, recipe=recipe, seed=seed), environment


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
        if "processor" not in self._wanted and "(rgb, lives)" in str(error):
            return ". The agent was given processed timesteps: to get raw frames, take the argument `processor`"
        return ""

    def prepare(self) -> None:
        if isinstance(self._source, str) and self._current_label() != self.label:
            raise ValueError("its source file has changed, or differs on this machine: use one version throughout")

    def enter(
        self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int
    ) -> tuple[Agent, dm_env.Environment]:
        processor = recipe.processor()
        processors.reseed(processor, seed)
        values = (environment.action_spec().num_values, seed, game, processor)
        offer = dict(zip(_OFFERED, values, strict=True))
        agent = _loaded(self._source)(**{name: offer[name] for name in self._wanted}, **self._arguments)
        if not isinstance(agent, Agent):
            raise TypeError(f"it must return an agent with step(timestep) and reset(), got {agent!r:.100}")
        if "processor" in self._wanted:
            return agent, environment
        return agent, environments.ProcessedEnvironment(environment, recipe.processor())


class FromObject(AgentBuilder):
    """An agent object, which plays every game itself. One that has a `processor` gets raw frames."""

    recognizable = False

    def __init__(self, agent: Agent) -> None:
        self._agent, self._processor = agent, getattr(agent, "processor", None)
        self.name = type(agent).__name__
        self.label = _label(f"object {_reference_to(type(agent))}", inspect.getmodule(type(agent)))

    def advice(self, error: BaseException) -> str:
        if self._processor is None and "(rgb, lives)" in str(error):
            return ". The agent was given processed timesteps: to get raw frames, keep its pipeline as `processor`"
        return ""

    def check(self, recipe: recipes.Recipe) -> None:
        if self._processor is not None and repr(self._processor) != repr(recipe.processor()):
            warnings.warn(
                f"the agent's processor is not the pipeline of recipe {recipe.name!r}, which the score file will "
                "name: give evaluate the recipe and the settings that the agent was built with",
                stacklevel=2,
            )

    def enter(
        self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int
    ) -> tuple[Agent, dm_env.Environment]:
        if self._processor is None:
            return self._agent, environments.ProcessedEnvironment(environment, recipe.processor())
        return self._agent, environment


def _loaded(function: str | Callable[..., Any]) -> Callable[..., Any]:
    return loading.load_function(function) if isinstance(function, str) else function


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
