"""A Gymnasium environment as a dm_env one."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any, NamedTuple

import ale_py
import dm_env
import gymnasium
import numpy as np
from dm_env import specs

from ..._internal import checks
from ..base import Ending, checked_action, resting_action
from ..tally import Tally
from .spaces import as_in_spec, picture_in, spec_of

_BUTTONS = gymnasium.spaces.MultiBinary | gymnasium.spaces.MultiDiscrete


class Played(NamedTuple):
    """One step of the Gymnasium environment."""

    frame: Any
    reward: float
    lives: int
    num_frames: int  # Of the emulator.
    ending: Ending | None
    info: dict[str, Any]


class FromGymnasium(dm_env.Environment):
    """Any Gymnasium environment whose frames are pictures or dicts, ready for the processors: it gives (frame, lives).

    Lives are `info["lives"]`, or else ALE's, or else 0. An Atari environment that skips frames itself is
    refused, since an action repeat would multiply the skip; without a repeat, pass `allow_frameskip=True`.

    Args:
        env: A Gymnasium environment.
        seed: Is passed to its first reset. Every reset passes the attribute `reset_options` as `options`.
        allow_frameskip: Whether a step of `env` may play several frames.
        any_observation: Whether a frame may also be something else, such as the RAM.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        seed: int | None = None,
        *,
        allow_frameskip: bool = False,
        any_observation: bool = False,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"expected a Gymnasium environment, got {env!r:.100}")
        space = env.observation_space
        is_picture = isinstance(space, gymnasium.spaces.Box) and len(space.shape) in (2, 3)
        if not (is_picture or any_observation or isinstance(space, gymnasium.spaces.Dict)):
            raise ValueError(
                f"expected pictures, a Box of 2 or 3 axes, got {space}. "
                "gymnasium.wrappers.AddRenderObservation turns renderings into observations, and "
                "any_observation=True takes these as they are"
            )
        frameskip = getattr(env.unwrapped, "_frameskip", 1)
        if frameskip != 1 and not allow_frameskip:
            raise ValueError(
                f"this environment skips frames itself (frameskip={frameskip}), and an action repeat would "
                "multiply that: pass frameskip=1 to gymnasium.make"
            )
        self.env, self._unwrapped = env, env.unwrapped
        self._is_picture = is_picture
        self._frame_spec = specs.Array(space.shape, space.dtype, "picture") if is_picture else spec_of(space, "frame")
        self._action_spec, self._first_action = _action_spec(env.action_space)
        self.buttons = env.action_space if isinstance(env.action_space, _BUTTONS) else None
        self.action_meanings = tuple(getattr(env.unwrapped, "get_action_meanings", tuple)())
        self.ending: Ending | None = None
        self.tally = Tally.of(self.ale)
        self.lives = 0
        self.info: dict[str, Any] = {}
        self.reset_options: dict[str, Any] | None = None
        self._seed = self.given_seed = checks.seed(seed)
        self.running = False
        self.latest_frame: Any = None
        self.played_ahead: collections.deque[Callable[[], Played]] = collections.deque()  # `step` takes these first.
        self.skip_is_checked = allow_frameskip

    @property
    def ale(self) -> Any:
        """ALE's interface to the game, or None if this is not an Atari game."""
        return getattr(self._unwrapped, "ale", None)

    @property
    def np_random(self) -> np.random.Generator:
        """The Gymnasium environment's generator, from which some protocols draw their no-ops."""
        return self.env.unwrapped.np_random

    @property
    def noop_action(self) -> Any:
        """The action that presses nothing."""
        action = resting_action(self._action_spec)
        if np.ndim(action) == 0 and isinstance(self.ale, ale_py.ALEInterface) and self.action_meanings[0] != "NOOP":
            raise ValueError(
                f"this game's action 0 is {self.action_meanings[0]}, so it cannot play no-ops: "
                "pass full_action_space=True to gymnasium.make, or use framestep.make_gymnasium"
            )
        return action

    def reseed(self, seed: int) -> None:
        """Passes `seed` to the Gymnasium environment's next `reset`."""
        self._seed = self.given_seed = checks.seed(seed)
        self.running = False

    def reset(self) -> dm_env.TimeStep:
        options = {} if self.reset_options is None else {"options": self.reset_options}
        self.played_ahead.clear()
        frame, self.info = self.env.reset(seed=self._seed, **options)
        self._seed, self.running, self.ending, self.tally = None, True, None, Tally.of(self.ale)
        self.latest_frame, self.lives = self._observed(frame), self.lives_in(self.info)
        return dm_env.restart((self.latest_frame, np.int32(self.lives)))

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self.running:
            return self.reset()
        played = self.played_ahead.popleft()() if self.played_ahead else self._play(action)
        if played.num_frames > 1 and not self.skip_is_checked:
            raise ValueError(
                f"a wrapper of this environment plays {played.num_frames} frames a step, and an action repeat would "
                "multiply that: remove the wrapper, so that a step is one frame"
            )
        self.skip_is_checked = True  # A wrapper may play an extra frame now and then, such as FIRE after a lost life.
        self.latest_frame, self.lives, self.info = played.frame, played.lives, played.info
        self.tally.add(played.reward)
        self.tally.frames += played.num_frames
        observation = played.frame, np.int32(played.lives)
        if played.ending is None:
            return dm_env.transition(played.reward, observation)
        self.running, self.ending = False, played.ending
        return dm_env.truncation(played.reward, observation, 0.0 if played.ending.terminated else 1.0)

    def _play(self, action: Any) -> Played:
        action, ale = self.take_action(action), self.ale
        if not isinstance(ale, ale_py.ALEInterface):
            return self.read(self.env.step(action), 1)
        before = ale.getFrameNumber()
        return self.read(self.env.step(action), max(ale.getFrameNumber() - before, 1))

    def take_action(self, action: Any) -> Any:
        """Checks an action that is about to be played, and gives it as the Gymnasium environment takes it."""
        checked = checked_action(action, self._action_spec)
        if self.buttons is not None and not (np.array_equal(checked, action) and checked in self.buttons):
            raise ValueError(f"the action must be whole numbers in {self.buttons}, got {action!r:.100}")
        return checked + self._first_action if self._first_action else checked

    def read(self, result: tuple[Any, ...], num_frames: int) -> Played:
        """What the Gymnasium environment's `step` has just given."""
        frame, reward, terminated, truncated, info = result
        try:
            reward = float(reward)
        except TypeError:
            raise ValueError(
                f"the reward must be one number, since one player is supported, got {reward!r:.100}: "
                "make the game for one player, or choose one reward with gymnasium.wrappers.TransformReward"
            ) from None
        ending = Ending.of(game_over=terminated, cap=truncated) if terminated or truncated else None
        return Played(self._observed(frame), reward, self.lives_in(info), num_frames, ending, info)

    def lives_in(self, info: dict[str, Any]) -> int:
        """The lives at the step that has just given `info`."""
        return int(info["lives"] if "lives" in info else self.ale.lives() if self.ale else 0)

    def _observed(self, frame: Any) -> Any:
        return np.asarray(frame) if self._is_picture else as_in_spec(frame, self._frame_spec)

    def render(self) -> Any:
        """What the Gymnasium environment renders in its `render_mode`. Without one, its latest picture."""
        return self.env.render() if self.env.render_mode else picture_in(self.latest_frame)

    def observation_spec(self) -> tuple[Any, specs.Array]:
        return self._frame_spec, specs.Array((), np.int32, "lives")

    def action_spec(self) -> specs.Array:
        return self._action_spec

    def close(self) -> None:
        self.env.close()

    def __getstate__(self) -> Any:
        if self.running and isinstance(self._unwrapped, gymnasium.utils.EzPickle):
            raise TypeError(
                f"this game cannot be copied while it runs, since a copy of {type(self._unwrapped).__name__} starts "
                "anew: copy it before a reset"
            )
        return vars(self)


def _action_spec(space: gymnasium.Space) -> tuple[specs.Array, int]:
    """The spec, and the number that the game gives to its action 0."""
    if isinstance(space, gymnasium.spaces.Discrete):
        return specs.DiscreteArray(int(space.n), np.int32, "action"), int(space.start)
    if not isinstance(space, gymnasium.spaces.Box | _BUTTONS):
        raise TypeError(f"the action space must be Discrete, Box, MultiBinary or MultiDiscrete, got {space}")
    return spec_of(space, "action"), 0
