"""Atari games as dm_env environments."""

from __future__ import annotations

import enum
import functools
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from .._internal import checks, states
from ..processors._fast.passes import new_timestep
from ._fast.emulator import fastest_emulator
from .actions import action_index
from .base import Ending, Tally
from .emulator import SEEDINGS
from .games import game_name
from .wrappers.starts import RandomNoopsEnvironmentWrapper

__all__ = ["GymAtari", "RandomNoopsEnvironmentWrapper"]

MAX_EPISODE_FRAMES = 2**31 - 1
FIRST, MID, LAST = dm_env.StepType
_int32 = functools.cache(np.int32)


class _Joystick(enum.Enum):
    AT_REST = enum.auto()  # The no-op of an action set that has none.


_AT_REST = _Joystick.AT_REST


class GymAtari(dm_env.Environment):
    """An Atari game that plays one frame for each call of `step`. The observation is (rgb, lives).

    Args:
        game: The game's name, in any spelling that `game_name` takes.
        seed: Seeds the first game, and later games continue from it, as with
            Gymnasium's `reset(seed=seed)`. None takes a random seed.
        sticky_actions: The probability that a frame repeats the previous action.
        full_action_space: Whether there are all 18 actions, and not only the game's own.
        max_episode_frames: ALE's cap on a game's frames, which counts from the game's reset.
        mode: One of ALE's variants of the game.
        difficulty: One of ALE's difficulties for the game.
        seeding: "gymnasium" seeds ALE and `np_random` as Gymnasium does. With "default_rng", as in DreamerV3,
            `np_random` is `numpy.random.default_rng(seed)`, and its first draw seeds ALE.
    """

    ending: Ending | None
    latest: Any  # The step type, reward and discount last given.

    def __init__(
        self,
        game: str,
        seed: int | None = None,
        *,
        sticky_actions: float = 0.0,
        full_action_space: bool = False,
        max_episode_frames: int | None = None,
        mode: int | None = None,
        difficulty: int | None = None,
        seeding: str = "gymnasium",
    ) -> None:
        self.game, self.given_seed = game_name(game), checks.seed(seed)
        if max_episode_frames is not None:
            max_episode_frames = checks.integer("max_episode_frames", max_episode_frames, 1, MAX_EPISODE_FRAMES)
        self._settings: dict[str, Any] = {
            "sticky_actions": checks.fraction("sticky_actions", sticky_actions),
            "full_action_space": checks.boolean("full_action_space", full_action_space),
            "max_episode_frames": max_episode_frames,
            "mode": None if mode is None else checks.integer("mode", mode, 0),
            "difficulty": None if difficulty is None else checks.integer("difficulty", difficulty, 0),
        }
        if checks.choice("seeding", seeding, SEEDINGS) != "gymnasium":  # Saved states are keyed on the settings.
            self._settings["seeding"] = seeding
        self.emulator = fastest_emulator(self.game, self.given_seed, **self._settings)
        self.ale = self.emulator.ale
        self.action_meanings = tuple(action.name for action in self.emulator.actions)
        self.buttons = {index: action.value for index, action in enumerate(self.emulator.actions)}
        self.noop_action = 0 if self.action_meanings[0] == "NOOP" else _AT_REST
        self._forget_game()

    def reset(self) -> dm_env.TimeStep:
        self.emulator.reset()
        self.running, self.ending, self.tally = True, None, Tally()
        return self._observe(FIRST, None, None)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        reward = self.emulator.play(self.button_of(action))
        self.tally.score += reward
        self.tally.frames += 1
        if not self.ale.game_over():
            return self._observe(MID, reward, 1.0)
        game_over = self.ale.game_over(with_truncation=False)
        self.running, self.ending = False, Ending.of(game_over=game_over, cap=self.ale.game_truncated())
        return self._observe(LAST, reward, 0.0 if game_over else 1.0)

    def _observe(self, *scalars: Any) -> dm_env.TimeStep:
        self.latest, self.lives = scalars, self.ale.lives()
        return new_timestep((*scalars, (self.emulator.picture(), _int32(self.lives))))

    def button_of(self, action: Any) -> int:
        """Translates an action for ALE.

        Args:
            action: An index into this game's actions.

        Returns:
            ALE's own number for that action.
        """
        return 0 if action is _AT_REST else self.buttons[action_index(action, len(self.buttons))]

    @property
    def np_random(self) -> np.random.Generator:
        """The generator that Gymnasium's environment would have, from which some protocols draw their no-ops."""
        return self.emulator.np_random

    def reseed(self, seed: int) -> None:
        """Makes the next `reset` start a new game, as in a new environment with this seed.

        Args:
            seed: The new seed.
        """
        self.given_seed = checks.seed(seed)
        self.emulator.seed(self.given_seed)
        self._forget_game()

    def _forget_game(self) -> None:
        self.running, self.lives, self.tally = False, self.ale.lives(), Tally()
        self.ending = None
        self.latest = None

    def render(self) -> np.ndarray:
        """Shows the game.

        Returns:
            The screen in RGB.
        """
        return self.ale.getScreenRGB()

    def observation_spec(self) -> tuple[specs.Array, specs.Array]:
        return specs.Array((*self.ale.getScreenDims(), 3), np.uint8, "rgb"), specs.Array((), np.int32, "lives")

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(self.action_meanings), np.int32, "action")

    def close(self) -> None:
        """Does nothing, since the emulator holds nothing but memory."""

    def get_state(self) -> dict[str, Any]:
        """Saves the game.

        Returns:
            Everything needed to go on bit for bit, as plain data that JSON can hold.
        """
        own = {
            "recording": states.Plain(self.emulator.get_state()),
            "random": self.np_random.bit_generator.state,
            "latest": self.latest,
            "ending": self.ending and self.ending.value,
            "tally": vars(self.tally),
        }
        return states.stamp(repr(self), version=2, own=states.encode(own))

    def set_state(self, state: dict[str, Any]) -> dm_env.TimeStep | None:
        """Goes on from a saved state. A refused state changes nothing.

        Args:
            state: What `get_state` of a game with the same settings gave.

        Returns:
            The timestep last given before the state was saved, or None if it was saved before the first reset.
        """
        with states.reading(repr(self), state):
            own = states.decode(state["own"])
            latest = None if own["latest"] is None else states.timestep_fields(own["latest"], 3)
            ending = own["ending"] and Ending(own["ending"])
            tally = Tally(own["tally"]["score"], own["tally"]["frames"])
            np.random.PCG64(0).state = own["random"]  # Checked first: once the emulator is set, nothing may fail.
            self.emulator.set_state(own["recording"])
        self.np_random.bit_generator.state = own["random"]
        self.latest, self.ending, self.tally = latest, ending, tally
        self.running, self.lives = latest is not None and ending is None, self.ale.lives()
        return None if latest is None else self._observe(*latest)

    def __repr__(self) -> str:
        return f"GymAtari({self.game!r}, {', '.join(f'{k}={v!r}' for k, v in self._settings.items())})"

    def __getstate__(self) -> tuple[Any, ...]:
        return {name: value for name, value in vars(self).items() if name not in ("emulator", "ale")}, self.get_state()

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        attributes, state = pickled
        GymAtari.__init__(self, attributes["game"], **attributes["_settings"])
        self.__dict__.update(attributes)
        self.set_state(state)
