"""A recorded game as an environment that gives every frame, and any pipeline on those frames."""

from __future__ import annotations

import collections
import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import ale_py
import dm_env
import numpy as np
from dm_env import specs

from .. import environments, recipes
from ..environments import Ending
from ..environments.recorder.tape import Call, Check, Event, First, Last, Tape, fingerprint
from ..environments.tally import Tally
from ..environments.wrappers.observe import ObserveFrames
from ..processors import picture_metadata
from ..processors.stack import Resumed
from ..processors.structures import map_structure
from ..recipes import making

Step = tuple[dm_env.TimeStep, int | None]  # A timestep, and the action that was taken on it.


class _RecordingEnds(Exception):
    """An unfinished game has no further frame."""


class Playback(dm_env.Environment):
    """Gives the (rgb, lives) timesteps that the recorded wrappers gave. It ignores the actions that it is given.

    Call `find_episode` before each `reset`.

    Args:
        tape: The game.
        recipe: The recorded one.
        name: Stands for the game in errors.
        whole_game: Makes one episode of all the frames after the opening.

    Attributes:
        console: The emulator that plays.
        lives_lost: How often the lives have fallen so far.
    """

    noop_action = 0

    def __init__(self, tape: Tape, recipe: recipes.Recipe, name: str, whole_game: bool = False) -> None:
        self.console = environments.GymAtari(
            tape.setup.game,
            seed=0,
            sticky_actions=recipe.sticky_actions,
            full_action_space=recipe.full_action_space,
            max_episode_frames=tape.setup.ale_cap or None,
        )
        self.tape, self.name, self.ale = tape, name, self.console.ale
        self._events = collections.deque(_as_one_episode(tape) if whole_game else tape.events)
        self._lasts = collections.deque(event for event in self._events if isinstance(event, Last))
        # Wrappers rest the joystick even in a game that has no action for that.
        self._actions = {0: 0} | {button: action for action, button in enumerate(tape.setup.actions)}
        self.tally = Tally.of(self.ale)
        self.ending: Ending | None = None
        self._episode_start: int | None = None
        self._steps = self._checked_steps = self.lives_lost = 0
        self._gives_images = True

        # The frames that some FIRST or LAST is pooled from, by their fingerprints, with how often each is yet needed.
        boundaries = (event for event in self._events if isinstance(event, First | Last))
        self._wanted = collections.Counter(mark for event in boundaries for mark in event.pictures)
        self._kept: dict[int, np.ndarray] = {}
        with self._asking_ale():
            self.ale.saver.load(tape.start)
        self.lives = self.ale.lives()
        first = self.console.emulator.picture()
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
        while self.tally.frames < len(self.tape.buttons):
            self._play_frame()
        for played, stated in (self.tally.score, self.tape.score), (self.tally.raw_return, self.tape.raw_return):
            if stated not in (None, played):
                raise self._drift(f"it scores {played:.15g} in place of {stated:.15g}")
        return False

    def reset(self) -> dm_env.TimeStep:
        first: Any = self._events.popleft()
        self._episode_start, self.ending = first.frame, None
        return dm_env.restart((self._pooled(first), np.int32(first.lives)))

    @property
    def is_cut_short(self) -> bool:
        """Whether the recording ends before this episode does."""
        return not self._lasts

    @property
    def next_action(self) -> int:
        button = self.tape.buttons[self.tally.frames] if self.tally.frames < len(self.tape.buttons) else 0
        if button not in self._actions:
            raise ValueError(f"{self.name} is damaged: frame {self.tally.frames} has a button that is no action")
        return self._actions[button]

    def step(self, action: Any = None) -> dm_env.TimeStep:
        if self.tally.frames == len(self.tape.buttons):
            raise _RecordingEnds
        self._take_due(Event)
        if (self.tally.frames - (self._episode_start or 0)) % self.tape.setup.repeat == 0:
            self._steps += 1
        reward, picture = self._play_frame()
        self._take_due(Check)
        if self.is_cut_short or self._lasts[0].frame > self.tally.frames:
            return dm_env.transition(reward, (picture, np.int32(self.lives)))

        last, is_over = self._lasts[0], self.ale.game_over(with_truncation=False)
        self.ending = Ending(last.ending) or Ending.of(game_over=is_over, cap=not is_over)
        if (Ending.GAME_OVER in self.ending) != is_over:
            raise self._drift("the game ends on another frame")
        picture = self._pooled(last) if last.pictures else picture
        return dm_env.truncation(reward, (picture, np.int32(self.lives)), 0.0 if self.ending.terminated else 1.0)

    def play_to_end(self) -> None:
        """Plays and checks all that is left, and reads no image that the checks do not need."""
        self._gives_images = False
        with contextlib.suppress(_RecordingEnds):
            while self.find_episode():
                self.reset()
                while self.step().mid():
                    pass
        self.find_episode()

    def _play_frame(self) -> tuple[float, np.ndarray | None]:
        reward, lives = float(self.ale.history.play(self.tape.buttons[self.tally.frames])), self.ale.lives()
        self.lives_lost, self.lives = self.lives_lost + (lives < self.lives), lives
        self.tally.add(reward)
        self.tally.frames += 1
        if self.ale.game_over() and self.tally.frames < len(self.tape.buttons):
            raise self._drift("the game ends before its last frame")
        # Wrappers pool from an opening, or from the last two repeats of an episode.
        is_near_last = self._lasts and self._lasts[0].frame - self.tally.frames <= 2 * self.tape.setup.repeat
        if self._episode_start is None or is_near_last:
            self._keep(picture := self.console.emulator.picture())
            return reward, picture
        return reward, self.console.emulator.picture() if self._gives_images else None

    def _take_due(self, kind: Any) -> None:
        while self._events and self._events[0].frame == self.tally.frames and isinstance(self._events[0], kind):
            self._take(self._events.popleft())

    def _take(self, event: Event) -> None:
        match event:
            case Last():
                self._lasts.popleft()
            case Call():
                with self._asking_ale():
                    move: Any = self.ale.saver.check_move(event.move)
                    self.ale.history.call(*move)
            case Check() if not self.ale.history.matches(event.checksum):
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
        recorded, installed = self.tape.start.ale_py, ale_py.__version__
        advice = "use the file as it was written" if recorded == installed else f"install ale-py=={recorded!s:.20}"
        return ValueError(
            f"the replay of {self.name} has left the recording by step {self._steps} (frame {self.tally.frames}): "
            f"{problem}. It was last right at step {self._checked_steps}. This is ale-py {installed}: {advice}"
        )

    def observation_spec(self) -> Any:
        return self.console.observation_spec()

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(self.tape.setup.actions), np.int32, "action")


def _as_one_episode(tape: Tape) -> list[Event]:
    """The game may have ended between two lives, so the ending is left empty, for the emulator to tell."""
    first = tape.boundaries()[0]
    events = [event for event in tape.events if event is first or not isinstance(event, First | Last)]
    return [*events, Last(len(tape.buttons), [], 0)] if tape.finished else events


def observers(recipe: recipes.Recipe) -> list[recipes.Observe]:
    return [wrapper for wrapper in recipe.wrappers if isinstance(wrapper, recipes.Observe)]


def with_pipeline(playback: Playback, recipe: recipes.Recipe) -> Any:
    """The stages of `recipe`, and what it observes, on the playback's frames."""
    frames: dm_env.Environment = playback
    for observer in observers(recipe):
        frames = ObserveFrames(frames, observer.names)
    try:
        return making.with_pipeline(_AsRecorded(frames, playback), recipe)
    except (ValueError, TypeError) as error:  # The stages may be those of a damaged file.
        raise ValueError(f"the pipeline does not fit the frames of {playback.name}: {error}") from error


class _AsRecorded(environments.Wrapper):
    """Gives each frame its own action, which under another repeat is not always that of the step."""

    given_seed = 0  # Stages that draw random numbers draw the same ones in every replay.

    def __init__(self, frames: dm_env.Environment, playback: Playback) -> None:
        super().__init__(frames)
        self._playback, self._has_begun = playback, False

    def reset(self) -> dm_env.TimeStep:
        first, resumed, self._has_begun = self.environment.reset(), self._has_begun, True
        return Resumed(*first) if resumed else first

    def step(self, action: Any) -> dm_env.TimeStep:
        return self.environment.step(self._playback.next_action)


def steps(playback: Playback, environment: dm_env.Environment) -> Iterator[Step]:
    """All the steps of `environment`, which is the playback or lies around it."""
    goes_on = playback.find_episode()
    while goes_on:
        episode = _episode(playback, environment)
        for timestep, action in _truncated(episode) if playback.is_cut_short else episode:
            if timestep.last():
                break
            yield timestep, action
        else:
            timestep = None
        goes_on = playback.find_episode()  # First, so that the game's last timestep comes only after all its checks.
        if timestep:
            yield timestep, None


def _episode(playback: Playback, environment: dm_env.Environment) -> Iterator[Step]:
    timestep = dm_env.TimeStep(*environment.reset())
    while not timestep.last():
        action = playback.next_action
        yield timestep, action
        timestep = environment.step(action)
    yield timestep, None


def _truncated(episode: Iterator[Step]) -> Iterator[Step]:
    """Makes a LAST of the last whole step. No stage sees it as one, so it keeps the reward and discount that it had."""
    held = None
    with contextlib.suppress(_RecordingEnds):
        for timestep, action in episode:
            if held:
                yield held
            held = map_structure(copy.copy, timestep), action  # A stage may write its next output into the same array.
    if held and not held[0].first():
        yield held[0]._replace(step_type=dm_env.StepType.LAST), None
