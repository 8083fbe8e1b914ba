"""Agents, the run loop, replay, evaluation and reports. Importing this loads no torch."""

from typing import Any

from .._internal import imports, patches
from .dqn.checkpoints import load_agent
from .dqn.settings import DQNSettings
from .dqn.training import train
from .evaluation.evaluating import evaluate
from .evaluation.summary import Evaluation
from .loop import Agent, Batched, GameResult, RandomAgent, play, run_loop
from .replay import Replay
from .reports.reporting import Report, report

__all__ = [
    "Agent",
    "Batched",
    "DQNSettings",
    "Evaluation",
    "GameResult",
    "RandomAgent",
    "Replay",
    "Report",
    "evaluate",
    "load_agent",
    "play",
    "report",
    "run_loop",
    "train",
]


def __getattr__(name: str) -> Any:
    """`DQNAgent` is public too. It imports torch, so it is not in `__all__`."""
    if name != "DQNAgent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    imports.require("torch", extra="train")
    from .dqn.agent import DQNAgent

    return DQNAgent


patches.remember(__name__)
