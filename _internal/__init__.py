"""Helpers that know nothing of games: argument checks, saved states, files, imports and the machine."""
