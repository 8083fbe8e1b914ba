"""The agents that can be evaluated, in a form that travels to other processes and machines."""

from __future__ import annotations

import abc
import functools
import hashlib
import inspect
import pathlib
import sys
import tempfile

import dm_env
from absl import flags as absl_flags

from ... import environments, recipes
from ..._internal import extras, loading
from ..dqn import checkpoints
from ..loop import Agent
from ..random_agent import RandomAgent

_OFFERED = ("num_actions", "seed", "game", "processor")
_HASH_DIGITS = 12


class Contestant(abc.ABC):
    label: str  # Names the agent in the score file, and changes when the agent does.

    def advice(self, error: BaseException) -> str:
        """A likely way out of `error`, as the end of a message."""
        return ""

    def prepare(self) -> None:  # noqa: B027
        """Does a worker's imports, which may draw random numbers, before the generators are seeded."""

    @abc.abstractmethod
    def enter(
        self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int
    ) -> tuple[Agent, dm_env.Environment]:
        """A new agent, and what it plays in: the raw `environment`, or that behind the recipe's pipeline."""


class Random(Contestant):
    label = "random"

    def enter(
        self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int
    ) -> tuple[Agent, dm_env.Environment]:
        # The pipeline gives the same timesteps on the environment's side, and is faster there.
        agent = RandomAgent(environment.action_spec().num_values, seed, processor=lambda timestep: timestep)
        return agent, environments.ProcessedEnvironment(environment, recipe.processor())


class Trained(Contestant):
    """Holds the network itself: other machines lack the file, and a training run may replace it meanwhile."""

    def __init__(self, path: str) -> None:
        with checkpoints.read(path) as (self.description, members), tempfile.TemporaryDirectory() as folder:
            extras.require("torch", extra="train")
            without_replay = pathlib.Path(folder, checkpoints.FILE_NAME)
            checkpoints.write(without_replay, self.description, {"network": members["network"]})
            self._file = without_replay.read_bytes()
        weights, epsilon = self.description.weights_hash, self.description.settings.evaluation_epsilon
        self.label = f"checkpoint {weights[:_HASH_DIGITS]} epsilon={epsilon}"

    def enter(
        self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int
    ) -> tuple[Agent, dm_env.Environment]:
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, checkpoints.FILE_NAME).write_bytes(self._file)
            return checkpoints.load_agent(folder, recipe=recipe, seed=seed), environment


class Imported(Contestant):
    """The agents that a user's `module:function` builds. Each worker imports the function for itself."""

    def __init__(self, reference: str) -> None:
        self._reference = reference
        self.label = self._current_label()
        signature = inspect.signature(loading.load_function(reference))
        self._wanted = [name for name in _OFFERED if name in signature.parameters]
        try:
            signature.bind(**dict.fromkeys(self._wanted))
        except TypeError as error:
            raise TypeError(f"{reference} can only ask for {', '.join(_OFFERED)} ({error})") from error

    def _current_label(self) -> str:
        function = loading.load_function(self._reference)
        while isinstance(function, functools.partial):
            function = function.func
        modules = sys.modules[self._reference.partition(":")[0].strip()], inspect.getmodule(function)
        paths = dict.fromkeys(filter(None, (getattr(module, "__file__", None) for module in modules)))
        # Without line ends, which differ between one machine's checkout and another's.
        source = b"\n".join(line for path in paths for line in pathlib.Path(path).read_bytes().splitlines())
        return f"{self._reference} {hashlib.sha256(self._reference.encode() + source).hexdigest()[:_HASH_DIGITS]}"

    def advice(self, error: BaseException) -> str:
        if isinstance(error, absl_flags.UnparsedFlagAccessError):
            return ". Workers parse no flags: take the argument `processor`, and use plain defaults"
        if "processor" not in self._wanted and "(rgb, lives)" in str(error):
            return ". The agent was given processed timesteps: to get raw frames, take the argument `processor`"
        return ""

    def prepare(self) -> None:
        if self._current_label() != self.label:
            raise ValueError("its source file has changed, or differs on this machine: use one version throughout")

    def enter(
        self, environment: dm_env.Environment, game: str, recipe: recipes.Recipe, seed: int
    ) -> tuple[Agent, dm_env.Environment]:
        values = (environment.action_spec().num_values, seed, game, recipe.processor())
        offer = dict(zip(_OFFERED, values, strict=True))
        agent = loading.load_function(self._reference)(**{name: offer[name] for name in self._wanted})
        if not isinstance(agent, Agent):
            raise TypeError(f"it must return an agent with step(timestep) and reset(), got {agent!r:.100}")
        if "processor" in self._wanted:
            return agent, environment
        return agent, environments.ProcessedEnvironment(environment, recipe.processor())
