"""The Gymnasium wrappers that a vector puts around its members."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import ale_py
import gymnasium

from ..._internal import states
from ..base import layers

MEANINGS = [action.name for action in sorted(ale_py.Action.__members__.values(), key=lambda action: action.value)]


def gymnasium_layers(env: gymnasium.Env) -> Iterator[gymnasium.Env]:
    """A member's Gymnasium wrappers from the outside in, and last the environment itself."""
    return itertools.takewhile(lambda layer: isinstance(layer, gymnasium.Env), layers(env))


class AllActions(gymnasium.ActionWrapper):
    """Gives the console's 18 actions to a game whose "full" set lacks FIRE, such as Skiing.

    An action that the game lacks is a no-op, as it is in ALE itself.
    """

    env: Any

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        own = env.get_wrapper_attr("get_action_meanings")()
        self._own_actions = [own.index(meaning if meaning in own else "NOOP") for meaning in MEANINGS]
        self.action_space = gymnasium.spaces.Discrete(len(MEANINGS))

    def action(self, action: Any) -> int:
        return int(self._own_actions[action])

    def get_action_meanings(self) -> list[str]:
        return list(MEANINGS)

    def get_state(self) -> Any:
        return self.env.get_state()

    def set_state(self, state: Any) -> Any:
        return self.env.set_state(state)


class StepLimit(gymnasium.wrappers.TimeLimit):
    """Gymnasium's `TimeLimit`, whose count is saved with the game."""

    env: Any
    state_attributes = ("_elapsed_steps",)

    def get_state(self) -> dict[str, Any]:
        return states.save(self, self._kind(), self.env)

    def set_state(self, state: dict[str, Any]) -> Any:
        return states.restore(self, self._kind(), state, self.env)

    def _kind(self) -> str:
        return f"max_episode_steps={self._max_episode_steps}"
