"""Agents, the run loop, replay and evaluation. Importing this loads no torch."""

from .checkpoints import load_agent
from .dqn_settings import DQNSettings
from .loop import Agent, GameResult, play, run_loop
from .random_agent import RandomAgent
from .replay import Replay
from .training import train

__all__ = ["Agent", "DQNSettings", "GameResult", "RandomAgent", "Replay", "load_agent", "play", "run_loop", "train"]
