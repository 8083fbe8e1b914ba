"""The seam between environments and the engine: it plays the quiet frames of a repeat in one native call.

A frame is quiet if the game goes on, its lives stay as they are, and no wrapper has to look at it. All that the
definitions would do with such frames is count them. The first frame that is not quiet is left to the definitions.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from dm_env import StepType, TimeStep

from ... import processors
from ...processors._fast import kernels
from ...processors._fast.fusing import leading_repeat
from ...processors._fast.passes import define, new_timestep
from ...processors._fast.screens import Screens
from ...processors.repeat import MAX_REPEATS
from ...processors.sequential import flatten
from ..gym_atari import GymAtari
from ..wrappers.frame_cap import FrameCap
from ..wrappers.lives import (
    EpisodicLife,
    EpisodicLifeWithOpening,
    EpisodicLifeWithPress,
    LowestLives,
    MarkResumed,
    StaleLives,
    UnbrokenLives,
)
from ..wrappers.starts import PressOnReset, RandomNoopRepeats, RandomNoopsEnvironmentWrapper
from .cruising import WHOLE_NUMBERS, Plan
from .gymnasium_frames import NativeAtariFrames

MID = StepType.MID
_AS_BYTE = [bytes([button]) for button in range(256)]


class _Rule(NamedTuple):
    step: Any  # The definition that the rule stands for. Once anyone replaces it, every frame goes through `step`.
    # How many frames the wrapper need not see, given the game's lives and the ActionRepeat.
    quiet_frames: Callable[[Any, int, Any], int] | None = None
    # Counts some frames as played, given the indices of the last of them and the emulator.
    skip: Callable[[Any, int, Any, Any], None] | None = None
    # Adds the wrapper's checks and counters to the plan with which native code takes a whole usual step.
    add_to: Callable[[Any, Plan], None] | None = None


def _quiet_lives(wrapper: EpisodicLife, lives: int, _: Any) -> int:
    return MAX_REPEATS if lives == wrapper.checked_lives else wrapper.until_check - 1


def _skip_lives(wrapper: EpisodicLife, count: int, *_: Any) -> None:
    wrapper.until_check = (wrapper.until_check - count - 1) % wrapper.num_frames + 1


def _plan_lives(wrapper: EpisodicLife, plan: Plan) -> None:
    plan.same_lives.append((wrapper, "checked_lives"))
    # Only if checks fall evenly into a repeat does a step leave `until_check` as it is.
    plan.guards.append((wrapper, "num_frames", None if plan.count % wrapper.num_frames else wrapper.num_frames))


def _quiet_unbroken(wrapper: UnbrokenLives, lives: int, repeat: Any) -> int:
    """This wrapper keeps frames, so the engine must be reading the same ones for the repeat."""
    in_step = wrapper.position == repeat.count == 0 and wrapper.num_frames == repeat.num_repeats
    same_frames = wrapper.num_pooled == repeat.num_kept_frames and repeat.short_repeat == "last_frames"
    settled = lives == wrapper.checked_lives or (lives > wrapper.checked_lives and type(wrapper) is LowestLives)
    return MAX_REPEATS if in_step and same_frames and settled else 0


def _skip_unbroken(wrapper: UnbrokenLives, count: int, indices: Any, emulator: Any) -> None:
    if count == wrapper.num_frames:
        wrapper.frames = Screens(indices, emulator)
        return
    wrapper.position += count - len(indices)
    for picture in Screens(indices, emulator):
        wrapper.note_frame(picture)


def _plan_unbroken(wrapper: UnbrokenLives, plan: Plan) -> None:
    plan.same_lives.append((wrapper, "checked_lives"))
    plan.guards += [(wrapper, "position", 0), (wrapper, "num_frames", plan.count), (wrapper, "num_pooled", plan.kept)]
    plan.holders.append((wrapper, "frames", plan.emulator))


def _plan_cap(wrapper: FrameCap, plan: Plan) -> None:
    plan.countdowns.append((wrapper, "remaining"))


def _skip_cap(wrapper: FrameCap, count: int, *_: Any) -> None:
    wrapper.remaining -= count


_GAMES = GymAtari, NativeAtariFrames
_RULES: dict[type, _Rule] = {
    **{
        kind: _Rule(kind.step)
        for kind in (*_GAMES, RandomNoopsEnvironmentWrapper, RandomNoopRepeats, PressOnReset, MarkResumed)
    },
    **{
        kind: _Rule(kind.step, _quiet_lives, _skip_lives, _plan_lives)
        for kind in (EpisodicLife, EpisodicLifeWithPress, EpisodicLifeWithOpening)
    },
    **{kind: _Rule(kind.step, _quiet_unbroken, _skip_unbroken, _plan_unbroken) for kind in (LowestLives, StaleLives)},
    FrameCap: _Rule(FrameCap.step, lambda wrapper, *_: wrapper.remaining - 1, _skip_cap, _plan_cap),
}


class Engine:
    """Plays for a ProcessedEnvironment, if it knows every wrapper and the stages up to the pooling.

    It appends the last pictures of each run of frames to `played`.
    """

    def __init__(self, environment: Any, pipeline: processors.Sequential, played: Any) -> None:
        self._parts, self._played = (environment, pipeline, played), played
        self._layers: list[tuple[Any, Any, Any]] | None = None
        self._cruise: Any = None  # Planned after the first usual step. False if there can be no plan.

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, self._parts

    def _recognise(self) -> list[tuple[Any, Any, Any]]:
        """Done at the first step, since the parts of a copy may still be empty when it is made."""
        layers, pipeline = [self._parts[0]], self._parts[1]
        while type(layers[-1]) in _RULES.keys() - _GAMES:
            layers.append(layers[-1].inner)
        game, lead = layers[-1], leading_repeat([*flatten(pipeline)])
        self._layers = []
        if type(game) in _GAMES and hasattr(game.emulator, "player") and lead:
            self._watcher, gray, self._repeat = lead
            self._kernels = kernels.native()
            self._game, self._emulator, self._fused = game, game.emulator, pipeline.fused
            self._history = game.emulator.history
            self._palette = game.emulator.gray if gray else game.emulator.rgb
            self._form = self._palette.shape, np.dtype(np.uint8)
            rules = [(layer, _RULES[type(layer)]) for layer in layers]
            self._layers = [(layer, rule.step.__get__(layer), rule.quiet_frames) for layer, rule in rules]
            self._wrappers = [(layer, rule.skip) for layer, rule in rules[:-1]]
        return self._layers

    def _emulate(self, action: Any) -> Any:
        if not (layers := self._recognise() if self._layers is None else self._layers):
            return None
        game, repeat, watcher = self._game, self._repeat, self._watcher
        lives, count = game.lives, repeat.num_repeats - repeat.count
        read = repeat.num_kept_frames if repeat.num_kept_frames > 2 else 2  # Rendering pools two.
        unread = count - read if repeat.short_repeat == "black" else 0
        for layer, step, quiet_frames in layers:
            if layer.step != step or not layer.running:
                return None
            if quiet_frames and (most := quiet_frames(layer, lives, repeat)) < count:
                count = most
        if count <= 0 or repeat.form != self._form or (watcher and watcher.lives != lives):
            return None
        button = game.buttons.get(action) if type(action) in WHOLE_NUMBERS else None
        if button is None:
            button = game.button_of(action)
        if len(self._history.buttons) >= self._history.mark_interval:
            self._history.mark()
        return button, count, self._emulator.player.play(button, count, unread, read, lives)

    def play_repeat(self, action: Any) -> TimeStep | None:
        """The pipeline's next timestep, or None if the next frame must go through the definitions."""
        if self._cruise and (played := self._cruise(action)) is not False:
            if type(played) is not list:
                return define(after, played) if (after := self._fused.after_native) else played
        elif self._layers == [] or (played := self._emulate(action)) is None:
            return None
        return self._account(played)

    def _account(self, played: Any) -> TimeStep | None:
        """Counts the frames that were played, and runs the pipeline if they complete a repeat."""
        button, count, (indices, quiet, reward, last_reward) = played
        game, repeat = self._game, self._repeat
        if indices:
            self._played.append(Screens(indices, self._emulator.rgb))
            indices = indices[-repeat.num_kept_frames :]
        if quiet < count:
            self._emulator.played_ahead = last_reward
        self._history.buttons += _AS_BYTE[button] * (quiet + (quiet < count))
        game.tally.score += reward
        game.tally.frames += quiet
        game.latest = MID, last_reward, 1.0
        for wrapper, skip in self._wrappers:
            wrapper.latest = None
            if skip:
                skip(wrapper, quiet, indices, self._emulator)

        frames: Any = Screens(indices, self._palette)
        if quiet == repeat.num_repeats:
            discount = 1.0
        else:
            frames = (*repeat.frames, *frames)[-min(repeat.num_kept_frames, repeat.num_repeats) :]
            reward, discount = repeat.reward + reward, repeat.discount * 1.0
            if repeat.count + quiet < repeat.num_repeats:
                repeat.frames, repeat.count, repeat.reward = frames, repeat.count + quiet, reward
                return None
            repeat.count, repeat.reward, repeat.discount = 0, 0, 1
        repeat.frames = () if repeat.short_repeat == "black" else frames
        timestep = define(self._fused.tail, new_timestep((MID, reward, discount, frames)))
        if self._cruise is None and quiet == repeat.num_repeats:
            self._cruise = self._plan()
        return timestep

    def _plan(self) -> Any:
        game, repeat = self._game, self._repeat
        if type(game) is not GymAtari or not 2 <= repeat.num_kept_frames <= repeat.num_repeats:
            return False
        plan = Plan(game, repeat, self._palette, self._fused.native_tail, self._played.append)
        for layer, step, _ in self._layers or ():
            plan.guards += [(layer, "step", step), (layer, "running", True)]
            if add_to := _RULES[type(layer)].add_to:
                add_to(layer, plan)
        plan.constants += [(wrapper, "latest", None) for wrapper, _ in self._wrappers]
        plan.same_lives += [(self._watcher, "lives")] if self._watcher else []
        return self._kernels.cruise(plan).play
