"""Agents, the run loop, replay and evaluation. Importing this loads no torch."""

from .loop import Agent, GameResult, play, run_loop
from .random_agent import RandomAgent

__all__ = ["Agent", "GameResult", "RandomAgent", "play", "run_loop"]
