"""The plan with which native code takes a whole usual step: a repeat of quiet frames, from its start to its end.

It is `Engine.play_repeat` for that one case, with all that Python would look up written down beforehand.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from dm_env import StepType

from ...processors._fast.screens import Screens

WHOLE_NUMBERS = (np.int64, int, np.int32)


class Plan:
    """Each list holds (owner, attribute's name), with a third item where one is needed."""

    mid, screens_type, action_types = StepType.MID, Screens, WHOLE_NUMBERS

    def __init__(self, game: Any, repeat: Any, palette: Any, tail: Any, note_played: Callable[..., None]) -> None:
        self.guards: list[Any] = []  # The step is usual while each attribute has this value,
        self.same_lives: list[Any] = []  # each of these equals the game's lives,
        self.countdowns: list[Any] = []  # and each of these stays above 0 when the frames are taken off it.
        self.constants: list[Any] = []  # After the frames, each attribute gets this value,
        self.holders: list[Any] = []  # and each of these gets the last frames, in this palette.

        self.game, self.buttons, self.note_played = game, list(game.buttons.values()), note_played
        self.emulator, self.palette, self.tail = game.emulator, palette, tail
        self.player, self.history, self.rgb = game.emulator.player, game.emulator.history, game.emulator.rgb
        self.count, self.kept, pads = repeat.num_repeats, repeat.num_kept_frames, repeat.short_repeat == "black"
        self.unread = self.count - self.kept if pads else 0
        self.guards.append((game, "buttons", dict(game.buttons)))
        self.keep(repeat, "count", "form", *(field.name for field in dataclasses.fields(repeat)))
        if pads:
            self.constants.append((repeat, "frames", ()))
        else:
            self.holders.append((repeat, "frames", palette))

    def keep(self, owner: Any, *names: str) -> None:
        """Guards these attributes at the values that they have now."""
        self.guards += [(owner, name, getattr(owner, name)) for name in names]
