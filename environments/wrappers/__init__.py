"""Wrappers that act on a game frame by frame."""
