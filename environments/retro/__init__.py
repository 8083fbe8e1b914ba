"""Gymnasium wrappers for games other than Atari's."""
