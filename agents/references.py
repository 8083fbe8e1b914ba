"""The random and human scores that normalise a game's, and the suites of games that papers use."""

from __future__ import annotations

import dataclasses
import functools
import pathlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._internal import files
from .csv_reader import CsvFile, Place, game_in, read_bytes
from .labels import printable

_COLUMNS = ("game", "random", "human")
_ATARI_100K = """
alien amidar assault asterix bank_heist battle_zone boxing breakout chopper_command crazy_climber demon_attack freeway
frostbite gopher hero jamesbond kangaroo krull kung_fu_master ms_pacman pong private_eye qbert road_runner seaquest
up_n_down
"""
# Aitchison, Sweetser and Hutter (2023), "Atari-5: distilling the Arcade Learning Environment down to five games".
_ATARI_5 = "battle_zone double_dunk name_this_game phoenix qbert"


class Reference(NamedTuple):
    random: float
    human: float


@dataclasses.dataclass(frozen=True)
class References:
    """Each game's reference scores, and the name under which tables and figures cite them."""

    name: str
    games: Mapping[str, Reference]

    def normalize(self, game: str, scores: ArrayLike) -> np.ndarray:
        """Scores on the scale where random play is 0 and the human's is 1."""
        random, human = self.games[game]
        return (np.asarray(scores) - random) / (human - random)


@functools.cache
def published() -> References:
    scores = read(pathlib.Path(__file__).parent / "data" / "atari57_scores.csv")
    return References("DeepMind's DQN Zoo (1-30 no-ops, 108,000-frame cap)", scores.games)


def read(path: files.Path) -> References:
    file = CsvFile(path, read_bytes([path])[0], [_COLUMNS], _COLUMNS[1:])
    pick, games = file.picker(_COLUMNS), dict[str, Reference]()
    for number, cells in file.rows():
        name, *scores = pick(cells)
        try:
            game, reference = game_in(name), Reference(*(file.score(number, cell) for cell in scores))
            if not reference.human - reference.random > 1e-9:
                raise ValueError(f"the human score must be above the random one, got {reference}")
            if games.setdefault(game, reference) != reference:
                raise ValueError(f"{game} has other scores further up: keep one row")
        except ValueError as error:
            raise ValueError(f"{Place(path, number)}: {error}") from None
    if not games:
        raise ValueError(f"there are no reference scores in {path}: add rows below the header")
    return References(printable(pathlib.Path(path).name), games)


def title(game: str) -> str:
    """A game's name as tables and figures print it."""
    return printable(game) if ":" in game else game.replace("_", " ").title()


def suites() -> dict[str, list[str]]:
    return {"atari57": list(published().games), "atari100k": _ATARI_100K.split(), "atari5": _ATARI_5.split()}
