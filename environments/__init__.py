"""Atari games, wrappers that act on a game, and adapters to and from Gymnasium."""

from .base import Ending, Tally
from .endings import EpisodicLife, FrameCap
from .from_gymnasium import FromGymnasium
from .games import game_name, games
from .gym_atari import GymAtari
from .processed import ProcessedEnvironment
from .resize import ResizeWrapper
from .starts import PressOnReset, RandomNoopsEnvironmentWrapper
from .street_fighter import StreetFighterCustomWrapper
from .to_gymnasium import ToGymnasium
from .wrapping import Wrapper

__all__ = [
    "Ending",
    "EpisodicLife",
    "FrameCap",
    "FromGymnasium",
    "GymAtari",
    "PressOnReset",
    "ProcessedEnvironment",
    "RandomNoopsEnvironmentWrapper",
    "ResizeWrapper",
    "StreetFighterCustomWrapper",
    "Tally",
    "ToGymnasium",
    "Wrapper",
    "game_name",
    "games",
]
