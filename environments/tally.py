"""A game's score, which is not always the sum of ALE's rewards.

ALE's reward is the change of the counter on the screen. Where that runs out of digits and starts again from 0, the
reward is a large negative number. The agent gets it as it is, and the score counts the points that were won.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import ale_py

from .emulator.snapshots import game_in

_MILLIONS = """
    air_raid alien amidar asterix atlantis2 bank_heist battle_zone berzerk crossbow defender demon_attack donkey_kong
    elevator_action et frostbite gopher gravitar jamesbond journey_escape kangaroo klax koolaid krull lost_luggage
    mario_bros montezuma_revenge ms_pacman name_this_game pacman phoenix pooyan private_eye qbert riverraid road_runner
    sir_lancelot star_gunner time_pilot trondead up_n_down venture video_pinball yars_revenge zaxxon
"""
# What a counter loses when it starts again. In the other games ALE allows for that, or the counter never does.
WRAPS_AT = {
    "entombed": 256,
    "breakout": 1000,
    **dict.fromkeys(("casino", "frogger", "keystone_kapers", "king_kong", "tutankham"), 10**4),
    "laser_gates": 60_000,  # Its top two digits count in binary, so ALE reads 160,000 as 100,000.
    **dict.fromkeys(("carnival", "mr_do", "turmoil"), 10**5),
    "wizard_of_wor": 200_000,  # And 800,000 in each later round.
    **dict.fromkeys(_MILLIONS.split(), 10**6),
    "solaris": 10**7,
    "atlantis": 10**8,
}
# Where a game fills its counter with signs, which ALE reads as digits above 9.
STOPS_AT = {"hero": 10**6, "kung_fu_master": 10**6}


@dataclasses.dataclass
class Tally:
    """One game's result so far. The no-ops and presses at its start count too.

    Attributes:
        score: The points that have been won, also past the end of an Atari game's counter.
        frames: The number of emulator frames.
        correction: By how much `score` exceeds the sum of the raw rewards.
        game: The Atari game whose counter gives the rewards, if any.
    """

    score: float = 0.0
    frames: int = 0
    correction: float = 0.0
    game: str | None = dataclasses.field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, ale: Any) -> Tally:
        """For a new game in `ale`. Anything but ALE's interface, such as None, stands for another kind of game."""
        return cls(game=game_in(ale) if isinstance(ale, ale_py.ALEInterface) else None)

    @property
    def raw_return(self) -> float:
        """The sum of the raw rewards."""
        return self.score - self.correction

    def add(self, reward: float) -> None:
        """Counts a raw reward."""
        if self.game in STOPS_AT:
            points = min(self.raw_return + reward, STOPS_AT[self.game]) - self.score
        elif self.game in WRAPS_AT and reward < -WRAPS_AT[self.game] / 2:  # No penalty is that large.
            points = reward % WRAPS_AT[self.game]
        else:
            self.score += reward
            return
        self.score += points
        self.correction += points - reward
