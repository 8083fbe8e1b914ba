"""The published random and human scores, and the suites of games that papers use."""

from __future__ import annotations

import csv
import functools
import importlib.resources
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_ATARI_100K = """
alien amidar assault asterix bank_heist battle_zone boxing breakout chopper_command crazy_climber demon_attack freeway
frostbite gopher hero jamesbond kangaroo krull kung_fu_master ms_pacman pong private_eye qbert road_runner seaquest
up_n_down
"""


class Reference(NamedTuple):
    random: float
    human: float


@functools.cache
def references() -> dict[str, Reference]:
    """The 57 games' scores, as published with DeepMind's DQN Zoo."""
    text = (importlib.resources.files(__package__) / "data" / "atari57_scores.csv").read_text("utf-8")
    rows = csv.DictReader(text.splitlines())
    return {row["game"]: Reference(float(row["random"]), float(row["human"])) for row in rows}


def suites() -> dict[str, list[str]]:
    return {"atari57": list(references()), "atari100k": _ATARI_100K.split()}


def normalize(game: str, scores: ArrayLike) -> np.ndarray:
    """Scores on the scale where random play is 0 and the human's is 1."""
    random, human = references()[game]
    return (np.asarray(scores) - random) / (human - random)
