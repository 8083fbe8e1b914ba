"""Agents, the run loop, replay and evaluation. Importing this loads no torch."""

from typing import Any

from .. import _extras
from .checkpoints import load_agent
from .dqn_settings import DQNSettings
from .evaluation import evaluate
from .loop import Agent, GameResult, play, run_loop
from .random_agent import RandomAgent
from .replay import Replay
from .score_summary import Evaluation
from .training import train

__all__ = [
    "Agent",
    "DQNSettings",
    "Evaluation",
    "GameResult",
    "RandomAgent",
    "Replay",
    "evaluate",
    "load_agent",
    "play",
    "run_loop",
    "train",
]


def __getattr__(name: str) -> Any:
    """`DQNAgent` is public too. It imports torch, so it is not in `__all__`."""
    if name != "DQNAgent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _extras.require("torch", extra="train")
    from .dqn import DQNAgent

    return DQNAgent
