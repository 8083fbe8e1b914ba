"""Atari games as dm_env environments."""

from __future__ import annotations

import functools
from typing import Any

import dm_env
import numpy as np
from dm_env import StepType, specs

from .._internal import checks, states
from .base import Ending, action_index
from .emulator.console import RecordedALE
from .emulator.emulator import AT_REST, Emulator, Settings
from .games import game_name, settings_of
from .tally import Tally
from .wrappers import keeping
from .wrappers.starts import RandomNoopsEnvironmentWrapper

__all__ = ["GymAtari", "RandomNoopsEnvironmentWrapper"]

# Each frame needs these, and both are slow to get anew.
_MID, _as_int32 = StepType.MID, functools.lru_cache(256)(np.int32)

_timestep = functools.partial(tuple.__new__, dm_env.TimeStep)  # Its own constructor is written in Python.


class GymAtari(dm_env.Environment):
    """An Atari game that plays one frame for each call of `step`. The observation is (rgb, lives).

    Args:
        game: The game's name, in any spelling that `game_name` takes. A Gymnasium id also gives its sticky actions,
            action set, mode and difficulty, where those arguments are left out.
        seed: Seeds the first game, and later games continue from it, as with
            Gymnasium's `reset(seed=seed)`. None takes a random seed.
        sticky_actions: The probability that a frame repeats the previous action. By default it is 0.
        full_action_space: Whether there are all 18 actions, and not only the game's own.
        max_episode_frames: ALE's cap on a game's frames, which counts from the game's reset.
        mode: One of ALE's variants of the game.
        difficulty: One of ALE's difficulties for the game.
        seeding: "gymnasium" seeds ALE and `np_random` as Gymnasium does. With "default_rng", as in DreamerV3,
            `np_random` is `numpy.random.default_rng(seed)`, and its first draw seeds ALE.
    """

    state_attributes = ("np_random", "latest", "ending", "tally")
    restored_attributes = ("emulator", "running", "lives", "latest_frame")  # `set_state` sees to these too.
    ending: Ending | None
    latest: Any  # The step type, reward and discount last given.
    latest_frame: Any  # The picture last given.

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        keeping.prepare(cls)

    def __init__(
        self,
        game: str,
        seed: int | None = None,
        *,
        sticky_actions: float | None = None,
        full_action_space: bool | None = None,
        max_episode_frames: int | None = None,
        mode: int | None = None,
        difficulty: int | None = None,
        seeding: str = "gymnasium",
    ) -> None:
        self.game, self.given_seed = game_name(game), checks.seed(seed)
        given: dict[str, Any] = {
            "sticky_actions": sticky_actions,
            "full_action_space": full_action_space,
            "mode": mode,
            "difficulty": difficulty,
        }
        chosen = settings_of(game) | {name: value for name, value in given.items() if value is not None}
        settings = Settings(**chosen, max_episode_frames=max_episode_frames, seeding=seeding)
        self.emulator = Emulator(self.game, self.given_seed, settings)
        self.action_meanings = tuple(action.name for action in self.emulator.actions)
        self.buttons = {index: action.value for index, action in enumerate(self.emulator.actions)}
        self.noop_action = 0 if self.action_meanings[0] == "NOOP" else AT_REST
        self._forget_game()
        keeping.start(self)

    def reset(self) -> dm_env.TimeStep:
        self.emulator.reset()
        self.running, self.ending, self.tally = True, None, Tally(game=self.game)
        self.latest, self.lives = (StepType.FIRST, None, None), self.ale.lives()
        self.latest_frame = self.emulator.picture()
        return dm_env.restart((self.latest_frame, _as_int32(self.lives)))

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        self.latest_frame, self.lives, reward, ending = self.emulator.play(self.button_of(action))
        if reward:
            self.tally.add(reward)
        self.tally.frames += 1
        if ending is None:
            self.latest = _MID, reward, 1.0
        else:
            self.running, self.ending = False, ending
            self.latest = StepType.LAST, reward, 0.0 if ending.terminated else 1.0
        return _timestep((*self.latest, (self.latest_frame, _as_int32(self.lives))))

    def button_of(self, action: Any) -> int:
        """ALE's own number for an index into this game's actions."""
        return 0 if action is AT_REST else self.buttons[action_index(action, len(self.buttons))]

    def reseed(self, seed: int) -> None:
        """Makes the next `reset` start a new game, as in a new environment with this seed."""
        self.given_seed = checks.seed(seed)
        self.emulator.seed(self.given_seed)
        self._forget_game()

    def _forget_game(self) -> None:
        self.running, self.lives, self.tally = False, self.ale.lives(), Tally(game=self.game)
        self.ending = self.latest = self.latest_frame = None

    @property
    def ale(self) -> RecordedALE:
        """ALE's interface to the game."""
        return self.emulator.ale

    @property
    def np_random(self) -> np.random.Generator:
        """The generator that Gymnasium's environment would have, from which some protocols draw their no-ops."""
        return self.emulator.np_random

    def render(self) -> np.ndarray:
        """The screen in RGB."""
        return self.ale.getScreenRGB()

    def observation_spec(self) -> tuple[specs.Array, specs.Array]:
        return specs.Array((*self.ale.getScreenDims(), 3), np.uint8, "rgb"), specs.Array((), np.int32, "lives")

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(self.action_meanings), np.int32, "action")

    def close(self) -> None:
        """Does nothing, since the emulator holds nothing but memory."""

    def get_state(self) -> dict[str, Any]:
        """Everything needed to go on bit for bit, as plain data that JSON can hold."""
        state, keeper = states.save(self, repr(self), self.emulator), keeping.keeper_of(self)
        return state | {"subclass": keeper.save(self, None)} if keeper else state

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        """Goes on from a saved state, with other random draws if `seed` is given. Returns the timestep last given."""
        keeper, added = keeping.keeper_of(self), isinstance(state, dict) and state.get("subclass")
        with states.seeding(seed):
            if keeper and added and (added["changes"] or added["kind"] == keeper.kind):
                return keeper.restore(self, added, lambda _: self._restore(state))
            return self._restore(state)

    def _restore(self, state: Any) -> dm_env.TimeStep | None:
        states.restore(self, repr(self), state, self.emulator)
        if (seed := states.given_seed()) is not None:
            self.emulator.np_random, _ = self.emulator.derived_from(seed)
        self.running, self.lives = self.latest is not None and self.ending is None, self.ale.lives()
        self.latest_frame = self.latest and self.emulator.picture()
        return self.latest and dm_env.TimeStep(*self.latest, (self.latest_frame, _as_int32(self.lives)))

    def __repr__(self) -> str:
        return f"GymAtari({self.game!r}, {self.emulator.settings})"
