"""Regression tests that name the cause of a change, and pictures of what the agent sees."""

from .hashing import fingerprint

__all__ = ["fingerprint"]
