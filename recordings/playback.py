"""A recorded game as an environment that gives every frame."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator
from typing import Any

import ale_py
import dm_env
import numpy as np
from dm_env import specs

from .. import environments, recipes
from ..environments import Ending
from ..environments.recorder.tape import Call, Check, Event, First, Last, Tape, fingerprint
from ..processors import picture_metadata

# The console of the last finished replay, under its settings. Loading a ROM takes longer than a short game.
_idle: dict[Any, environments.GymAtari] = {}


@contextlib.contextmanager
def playing(tape: Tape, recipe: recipes.Recipe, name: str) -> Iterator[Playback]:
    """`recipe` is the recorded one, and `name` stands for the game in errors."""
    settings: dict[str, Any] = {
        "game": tape.setup.game,
        "sticky_actions": recipe.sticky_actions,
        "max_episode_frames": tape.setup.ale_cap or None,
    }
    key = tuple(settings.values())
    console = _idle.pop(key, None) or environments.GymAtari(seed=0, **settings)
    yield Playback(console, tape, name)
    _idle.clear()
    _idle[key] = console


class Playback(dm_env.Environment):
    """Gives the (rgb, lives) timesteps that the recorded wrappers gave. It ignores the actions that it is given.

    Call `find_episode` before each `reset`. An unfinished game's last frame becomes a truncation.
    """

    noop_action = 0

    def __init__(self, console: environments.GymAtari, tape: Tape, name: str) -> None:
        self._console, self._emulator, self.ale = console, console.emulator, console.ale
        self._tape, self.name = tape, name
        self._events = collections.deque(_closed(tape))
        self._lasts = collections.deque(event for event in self._events if isinstance(event, Last))
        self._actions = {button: action for action, button in enumerate(tape.setup.actions)}
        self.tally = environments.Tally()
        self.ending: Ending | None = None
        self._episode_start: int | None = None
        self._steps = self._checked_steps = 0

        # The frames that some FIRST or LAST is pooled from, by their fingerprints, with how often each is yet needed.
        boundaries = (event for event in self._events if isinstance(event, First | Last))
        self._wanted = collections.Counter(mark for event in boundaries for mark in event.pictures)
        self._kept: dict[int, np.ndarray] = {}
        with self._asking_ale():
            self.ale.saver.load(tape.start)
        self.lives = self.ale.lives()
        first = self._emulator.picture()
        self._keep(first)
        self._keep(np.zeros_like(first))  # What a wrapper pools before it has enough frames.

    def find_episode(self) -> bool:
        """Plays on to the next episode's start. If there is none, it plays to the end and checks the score."""
        self._episode_start = None
        while self._events:
            if self._events[0].frame > self.tally.frames:
                self._play_frame()
            elif isinstance(self._events[0], First):
                return True
            else:
                self._take(self._events.popleft())
        while self.tally.frames < len(self._tape.buttons):
            self._play_frame()
        if self.tally.score != self._tape.score:
            raise self._drift(f"it scores {self.tally.score:.0f} in place of {self._tape.score:.0f}")
        return False

    def reset(self) -> dm_env.TimeStep:
        first: Any = self._events.popleft()
        self._episode_start, self.ending = first.frame, None
        return dm_env.restart((self._pooled(first), np.int32(first.lives)))

    @property
    def methods_called(self) -> list[str]:
        """The methods of `env.ale` that changed the game."""
        return sorted({event.move[0] for event in self._tape.events if isinstance(event, Call)})

    @property
    def next_action(self) -> int:
        button = self._tape.buttons[self.tally.frames]
        if button not in self._actions:
            raise ValueError(f"{self.name} is damaged: frame {self.tally.frames} has a button that is no action")
        return self._actions[button]

    def step(self, action: Any = None) -> dm_env.TimeStep:
        while self._events[0].frame == self.tally.frames:
            self._take(self._events.popleft())
        if (self.tally.frames - (self._episode_start or 0)) % self._tape.setup.repeat == 0:
            self._steps += 1
        reward, picture = self._play_frame()
        while isinstance(self._events[0], Check) and self._events[0].frame == self.tally.frames:
            self._take(self._events.popleft())
        if self._lasts[0].frame > self.tally.frames:
            return dm_env.transition(reward, (picture, np.int32(self.lives)))

        last = self._lasts[0]
        self.ending = Ending(last.ending)
        if (Ending.GAME_OVER in self.ending) != self.ale.game_over(with_truncation=False):
            raise self._drift("the game ends on another frame")
        picture = self._pooled(last) if last.pictures else picture
        return dm_env.truncation(reward, (picture, np.int32(self.lives)), last.discount)

    def _play_frame(self) -> tuple[float, np.ndarray]:
        picture, self.lives, reward, _ = self._emulator.play(self._tape.buttons[self.tally.frames])
        self.tally.score += reward
        self.tally.frames += 1
        # Wrappers pool from an opening, or from the last two repeats of an episode.
        if self._episode_start is None or self._lasts[0].frame - self.tally.frames <= 2 * self._tape.setup.repeat:
            self._keep(picture)
        return reward, picture

    def _take(self, event: Event) -> None:
        match event:
            case Last():
                self._lasts.popleft()
            case Call():
                with self._asking_ale():
                    move: Any = self.ale.saver.check_move(event.move)
                    self.ale.history.call(*move)
            case Check() if event.checksum != self.ale.history.checksum():
                raise self._drift("its screen or RAM differs")
            case Check():
                self._checked_steps = self._steps

    def _keep(self, picture: np.ndarray) -> None:
        if self._wanted[mark := fingerprint(picture)]:
            self._kept[mark] = picture_metadata.copy(picture)

    def _pooled(self, event: First | Last) -> np.ndarray:
        if not self._kept.keys() >= set(event.pictures):
            raise self._drift("its screen differs")
        picture = picture_metadata.pool([picture_metadata.copy(self._kept[mark]) for mark in event.pictures])
        self._wanted.subtract(event.pictures)
        self._kept = {mark: frame for mark, frame in self._kept.items() if self._wanted[mark]}
        return picture

    @contextlib.contextmanager
    def _asking_ale(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RuntimeError, TypeError, SystemError) as error:  # ALE refuses in all these ways.
            raise ValueError(f"{self.name} cannot be replayed at step {self._steps}: {error}") from error

    def _drift(self, problem: str) -> ValueError:
        recorded, installed = self._tape.start.ale_py, ale_py.__version__
        advice = "use the file as it was written" if recorded == installed else f"install ale-py=={recorded!s:.20}"
        return ValueError(
            f"the replay of {self.name} has left the recording by step {self._steps} (frame {self.tally.frames}): "
            f"{problem}. It was last right at step {self._checked_steps}. This is ale-py {installed}: {advice}"
        )

    def observation_spec(self) -> Any:
        return self._console.observation_spec()

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(self._tape.setup.actions), np.int32, "action")


def _closed(tape: Tape) -> list[Event]:
    """The events, with a LAST for an episode that was left open, unless it has no frame."""
    end, boundary = len(tape.buttons), [event for event in tape.events if isinstance(event, First | Last)][-1]
    if isinstance(boundary, Last):
        return tape.events
    if boundary.frame == end:
        return [event for event in tape.events if event is not boundary]
    return [*tape.events, Last(end, [], Ending.CAP.value, 1.0)]
