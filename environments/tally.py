"""A game's score, which is not always the sum of ALE's rewards.

ALE's reward is the change of the counter on the screen. Where that runs out of digits and starts again from 0, the
reward is a large negative number. The agent gets it as it is, and the score counts the points that were won.
"""

from __future__ import annotations

import dataclasses
import pathlib
from typing import Any

import ale_py

# Where a counter starts again from 0. ALE allows for it in some other games, and the rest stop or cannot get that far.
WRAPS_AT = {
    "alien": 10**6,
    "amidar": 10**6,
    "asterix": 10**6,
    "atlantis": 10**8,
    "bank_heist": 10**6,
    "battle_zone": 10**6,
    "berzerk": 10**6,
    "breakout": 1000,
    "defender": 10**6,
    "demon_attack": 10**6,
    "frostbite": 10**6,
    "gopher": 10**6,
    "gravitar": 10**6,
    "jamesbond": 10**6,
    "kangaroo": 10**6,
    "krull": 10**6,
    "ms_pacman": 10**6,
    "name_this_game": 10**6,
    "phoenix": 10**6,
    "private_eye": 10**6,
    "qbert": 10**6,
    "riverraid": 10**6,
    "road_runner": 10**6,
    "solaris": 10**7,
    "star_gunner": 10**6,
    "time_pilot": 10**6,
    "tutankham": 10**4,
    "up_n_down": 10**6,
    "video_pinball": 10**6,
    "wizard_of_wor": 200_000,
    "yars_revenge": 10**6,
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
        is_atari = isinstance(ale, ale_py.ALEInterface)
        return cls(game=pathlib.PurePath(ale.getString("rom_file")).stem if is_atari else None)

    @property
    def raw_return(self) -> float:
        """The sum of the raw rewards."""
        return self.score - self.correction

    def add(self, reward: float) -> None:
        """Counts a raw reward."""
        points = reward
        if self.game in WRAPS_AT and reward < -WRAPS_AT[self.game] / 2:
            points += WRAPS_AT[self.game]
        elif self.game in STOPS_AT:
            points = min(reward, STOPS_AT[self.game] - self.score)
        self.score += points
        if self.game:
            self.correction += points - reward
