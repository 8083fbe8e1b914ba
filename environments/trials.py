"""Users' wrappers are tried as stages are, around a stand-in for the game that gives the synthetic frames."""

from __future__ import annotations

import contextlib
import copy
import hashlib
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from .._internal import memory, sandbox
from ..processors import synthetic, trials
from .base import ending_of, layers
from .tally import Tally

_MAX_CALLS = 10_000  # For one timestep. A wrapper may wait for something that the stand-in never does.
_NUM_REAL_STEPS = 100


class _Console:
    """What wrappers usually ask of `ale`."""

    ram, num_lives = np.zeros(128, np.uint8), 0

    def getRAM(self) -> np.ndarray:
        return self.ram.copy()

    def setRAM(self, index: int, value: int) -> None:
        self.ram[index] = value

    def lives(self) -> int:
        return self.num_lives


class _StandIn:
    """Gives one timestep, however often it is asked, and notes the actions."""

    given_seed = processor = None

    def __init__(self, environment: Any) -> None:
        for name in "observation_spec", "action_spec", "reward_spec", "discount_spec":
            spec = getattr(environment, name)()
            setattr(self, name, lambda spec=spec: spec)
        self.action_meanings = getattr(environment, "action_meanings", ())
        self.noop_action, self.ale = 0, _Console()
        self.show(dm_env.restart(None))

    def show(self, timestep: dm_env.TimeStep) -> None:
        self.timestep, self.actions = timestep, list[Any]()
        self.tally, self.info, self.np_random = Tally(), dict[str, Any](), np.random.default_rng(0)
        self.ending = ending_of(None, timestep) if timestep.last() else None
        is_pair = isinstance(timestep.observation, tuple) and np.ndim(timestep.observation[-1]) == 0
        self.lives = int(timestep.observation[-1]) if is_pair else 0
        noise = hashlib.shake_128(str(synthetic.checksum(timestep)).encode()).digest(128)
        self.ale.ram, self.ale.num_lives = np.frombuffer(noise, np.uint8).copy(), self.lives

    def reset(self) -> dm_env.TimeStep:
        return dm_env.restart(self.step(-1).observation)

    def step(self, action: Any) -> dm_env.TimeStep:
        self.actions.append(action)
        if len(self.actions) > _MAX_CALLS:
            raise TimeoutError
        return dm_env.transition(0.0, self.timestep.observation) if self.timestep.first() else self.timestep

    def get_state(self) -> None:
        pass

    def set_state(self, state: None) -> None:
        pass


class AsStage:
    """A copy of a wrapper, as a stage. Its observations also hold the actions that the wrapper has taken."""

    def __init__(self, wrapper: Any) -> None:
        self.__name__, self._game = type(wrapper).__name__, _StandIn(wrapper.environment)
        stand_ins: dict[int, Any] = {id(layer): self._game for layer in layers(wrapper.environment)}
        if (ale := getattr(wrapper, "ale", None)) is not None:
            stand_ins[id(ale)] = self._game.ale
        self.wrapper = copy.deepcopy(wrapper, stand_ins)

    def __call__(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        self._game.show(timestep)
        action = synthetic.action_in(self.wrapper.action_spec(), 0, synthetic.checksum(timestep))
        result = self.wrapper.reset() if timestep.first() else self.wrapper.step(action)
        return result._replace(observation=(result.observation, self._game.actions))


class OnStandIn:
    """What a trial needs of a wrapper."""

    def __init__(self, wrapper: Any) -> None:
        stage = AsStage(wrapper)
        self.stages, self.parts = [stage], [stage.wrapper]
        self.get_state, self.set_state = stage.wrapper.get_state, stage.wrapper.set_state


def fingerprint(build: Callable[[], dm_env.Environment]) -> str | None:
    """16 hex digits of what the users' stages and wrappers do in a new environment, with every generator seeded.

    Each is tried on the synthetic episodes, and all together on a few steps of the real game. None if that differs
    from one environment to the next.
    """
    return trials.repeatable(lambda: _behaviour(build))


def _behaviour(build: Callable[[], dm_env.Environment]) -> list[Any]:
    results, parts = [], []
    with sandbox.without_trace(()):
        sandbox.seed_generators()
        environment = build()
    with contextlib.closing(environment):
        for layer in layers(environment):
            if not hasattr(layer, "environment"):
                continue
            spec = layer.environment.observation_spec()
            with contextlib.suppress(LookupError, TypeError):  # It cannot be copied, or it reads a game of its own.
                if not memory.is_ours(type(layer)):
                    parts.append(layer)
                    stage = AsStage(layer)
                    results.append(trials.behaviour(stage, spec, stage.wrapper))
                elif getattr(layer, "processor", None) is not getattr(layer.environment, "processor", None):
                    parts.append(layer.processor)
                    results.append(trials.behaviour(copy.deepcopy(layer.processor), spec))
        objects, total = sandbox.reached_from(*parts), 0
        with sandbox.without_trace(objects):
            sandbox.seed_generators(objects)
            for step in range(_NUM_REAL_STEPS):
                action = synthetic.action_in(environment.action_spec(), 0, step // 4)
                total = synthetic.checksum(environment.step(action) if step else environment.reset(), total)
    return [*results, total]
