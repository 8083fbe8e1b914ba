"""Atari games, wrappers that act on a game, and adapters to and from Gymnasium."""

from ..processors._engine import proof
from .adapters.from_gymnasium import FromGymnasium
from .adapters.to_gymnasium import ToGymnasium
from .base import Ending
from .games import game_name, games
from .gym_atari import GymAtari
from .processed import AtariEnvironmentWrapper, ProcessedEnvironment
from .retro import ResizeWrapper, StreetFighterCustomWrapper
from .tally import Tally
from .vector.environment import VectorEnvironment
from .wrappers.base import Wrapper
from .wrappers.frame_cap import FrameCap
from .wrappers.lives import EpisodicLife
from .wrappers.observe import Observe
from .wrappers.starts import PressOnReset, RandomNoopsEnvironmentWrapper

__all__ = [
    "AtariEnvironmentWrapper",
    "Ending",
    "EpisodicLife",
    "FrameCap",
    "FromGymnasium",
    "GymAtari",
    "Observe",
    "PressOnReset",
    "ProcessedEnvironment",
    "RandomNoopsEnvironmentWrapper",
    "ResizeWrapper",
    "StreetFighterCustomWrapper",
    "Tally",
    "ToGymnasium",
    "VectorEnvironment",
    "Wrapper",
    "game_name",
    "games",
]

proof.remember(__name__)
