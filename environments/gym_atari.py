"""Atari games as dm_env environments."""

from __future__ import annotations

import dataclasses
import enum
from typing import Any

import ale_py
import dm_env
import numpy as np
from dm_env import specs

from .._internal import checks, states
from ..processors.screens import Palette, Screen, Wanted
from ..processors.stage import FIRST, LAST, MID, Fields
from .actions import action_index
from .base import Ending, Holding, Run, Tally, as_timestep
from .emulator import Recording, learn_colors, player
from .games import game_name
from .wrappers.starts import RandomNoopsEnvironmentWrapper

__all__ = ["GymAtari", "RandomNoopsEnvironmentWrapper"]

MAX_FRAMES = 2**31 - 1


class _Joystick(enum.Enum):
    AT_REST = enum.auto()  # The no-op of an action set that has none.


_AT_REST = _Joystick.AT_REST
_PLAIN_ACTIONS = (np.int64, int, np.int32, _Joystick)  # Types that need no conversion.
_AS_BYTE = [bytes([button]) for button in range(256)]


class GymAtari(Holding):
    """Gymnasium's ale-py environment, one frame a step. The observation is (rgb, lives).

    `seed` acts as in Gymnasium's `reset(seed=seed)`, once. `sticky_actions` is the probability that a frame
    repeats the previous action. `max_episode_frames` is ALE's cap, which counts from the game's reset.
    """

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
    ) -> None:
        self.game = game_name(game)
        seed = checks.seed(seed)
        if max_episode_frames is not None:
            max_episode_frames = checks.integer("max_episode_frames", max_episode_frames, 1, MAX_FRAMES)
        self._settings: dict[str, Any] = {
            "sticky_actions": checks.fraction("sticky_actions", sticky_actions),
            "full_action_space": checks.boolean("full_action_space", full_action_space),
            "max_episode_frames": max_episode_frames,
            "mode": None if mode is None else checks.integer("mode", mode, 0),
            "difficulty": None if difficulty is None else checks.integer("difficulty", difficulty, 0),
        }
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # Before the emulator prints its banner.
        self._gym = ale_py.AtariEnv(
            self.game,
            frameskip=1,
            repeat_action_probability=self._settings["sticky_actions"],
            full_action_space=self._settings["full_action_space"],
            max_num_frames_per_episode=max_episode_frames,
        )
        self.ale = self._gym.ale
        self.action_meanings = tuple(self._gym.get_action_meanings())
        self.noop_action = 0 if self.action_meanings[0] == "NOOP" else _AT_REST
        buttons = [getattr(ale_py.Action, name).value for name in self.action_meanings]
        self._button_of: dict[Any, int] = {_AT_REST: 0, **dict(enumerate(buttons))}
        self._use_palette(Palette(*self.ale.getScreenDims()))
        if seed is None:
            self._prepare_loaded_game()
        else:
            self.reseed(seed)

    @property
    def np_random(self) -> np.random.Generator:
        """The Gymnasium environment's generator, from which some protocols draw their no-ops."""
        return self._gym.np_random

    def reseed(self, seed: int) -> None:
        """Makes the next `reset` start a new game, as in a new environment with this seed."""
        self._gym.seed_game(checks.seed(seed))
        self._gym.load_game()
        self._prepare_loaded_game()

    def _prepare_loaded_game(self) -> None:
        for name, available, choose in (
            ("mode", self.ale.getAvailableModes(), self.ale.setMode),
            ("difficulty", self.ale.getAvailableDifficulties(), self.ale.setDifficulty),
        ):
            if (value := self._settings[name]) is not None:
                if value not in available:
                    raise ValueError(f"{self.game} has no {name} {value}. Choose from: {available}")
                choose(value)
        self._recording = Recording(self.ale)
        self._latest: Fields | None = None
        self._running = False
        self._note_lives()
        self.ending: Ending | None = None
        self.tally = Tally()

    def _use_palette(self, palette: Palette) -> None:
        self._palette, self._play = palette, player(self.ale, palette)

    def _note_lives(self) -> None:
        self.lives = self.ale.lives()
        self._observed_lives = np.int32(self.lives)

    def _observe(self) -> tuple[Any, np.int32]:
        self._note_lives()
        indices = self.ale.getScreen()
        learn_colors(self.ale, self._palette, indices)
        return Screen((indices,), self._palette), self._observed_lives

    def reset(self) -> dm_env.TimeStep:
        self._recording = Recording(self.ale)
        self.ale.reset_game()
        self._running, self.ending, self.tally = True, None, Tally()
        self._latest = FIRST, None, None, self._observe()
        return as_timestep(self._latest)

    def _hold(self, action: Any, count: int, wanted: Wanted) -> Run:
        if not self._running:
            return self.reset(), 0
        button = self._button_of.get(action) if type(action) in _PLAIN_ACTIONS else None
        if button is None:
            button = self._button_of[action_index(action, len(self.action_meanings))]
        frames, reward, eventful = self._play(button, count, wanted, self.lives)
        played, tally = len(frames), self.tally
        self._recording.buttons += _AS_BYTE[button] * played
        tally.score += reward
        tally.frames += played
        step_type, discount = self._note_event() if eventful else (MID, 1.0)
        self._latest = fields = step_type, reward, discount, (Screen(frames, self._palette), self._observed_lives)
        return fields, played

    def _note_event(self) -> tuple[dm_env.StepType, float]:
        self._note_lives()
        game_over, capped = self.ale.game_over(with_truncation=False), self.ale.game_truncated()
        if game_over or capped:
            self._running, self.ending = False, Ending.of(game_over=game_over, cap=capped)
        return MID if self._running else LAST, 0.0 if game_over else 1.0

    def render(self) -> np.ndarray:
        return self.ale.getScreenRGB()

    def observation_spec(self) -> tuple[specs.Array, specs.Array]:
        return specs.Array((*self.ale.getScreenDims(), 3), np.uint8, "rgb"), specs.Array((), np.int32, "lives")

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(self.action_meanings), np.int32, "action")

    def close(self) -> None:
        self._gym.close()

    def get_state(self) -> dict[str, Any]:
        """Everything needed to go on bit for bit, as plain data that JSON can hold."""
        own = {
            "recording": self._recording.save(self.ale, started=self._latest is not None),
            "random": self.np_random.bit_generator.state,
            "latest": self._latest and self._latest[:3],
            "ending": self.ending and self.ending.value,
            "tally": dataclasses.asdict(self.tally),
        }
        return states.stamp(repr(self), own=states.encode(own))

    def set_state(self, state: dict[str, Any]) -> dm_env.TimeStep | None:
        """Goes on from `state`, and returns the timestep last given before it was saved, if any.

        It replays the saved game from its start, about 0.1 s for each 1,000 frames.
        """
        with states.reading(repr(self), state):
            saved = states.decode(state["own"]["recording"])
        with states.undone_on_error(self):
            self._restore(state)
            Recording.verify(self.ale, saved)
        return self._latest and as_timestep(self._latest)

    def _restore(self, state: dict[str, Any]) -> None:
        with states.reading(repr(self), state):
            own = states.decode(state["own"])
            self._recording = Recording.replay(self.ale, own["recording"])
            self.np_random.bit_generator.state = own["random"]
            latest, observation = own["latest"], self._observe()
            self._latest = latest and (dm_env.StepType(latest[0]), latest[1], latest[2], observation)
            self.ending, self.tally = own["ending"] and Ending(own["ending"]), Tally(**own["tally"])
            self._running = latest is not None and self.ending is None

    def __repr__(self) -> str:
        return f"GymAtari({self.game!r}, {', '.join(f'{k}={v!r}' for k, v in self._settings.items())})"

    def __getstate__(self) -> tuple[Any, ...]:
        # The palette goes along because the screens that a pipeline holds share it.
        rebuilt = ("_gym", "ale", "_play", "_recording", "_latest")
        return {name: value for name, value in vars(self).items() if name not in rebuilt}, self.get_state()

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        attributes, state = pickled
        GymAtari.__init__(self, attributes["game"], **attributes["_settings"])
        self.__dict__.update(attributes)
        self._use_palette(self._palette)
        self.set_state(state)
