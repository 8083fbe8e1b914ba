"""Checking a recorded game's score by playing it again."""

from __future__ import annotations

from typing import NamedTuple

from ale_py import ALEInterface

from .game import Game, playing


class Verdict(NamedTuple):
    verified: bool
    notes: list[str]  # What a reader of the score should know, or why the replay failed.


def audit(game: Game) -> Verdict:
    try:
        with playing(game) as playback:
            notes = _changed_variant(game, playback.ale)
            while playback.find_episode():
                playback.reset()
                while playback.step().mid():
                    pass
            if not playback.ale.game_over(with_truncation=False):
                notes.append("stopped before game over" if game.finished else "unfinished")
            notes += [f"changed by {method}" for method in playback.methods_called]
    except ValueError as error:
        return Verdict(False, [str(error)])
    return Verdict(True, notes)


def _changed_variant(game: Game, ale: ALEInterface) -> list[str]:
    """`env.ale` can choose another mode or difficulty between games, and the recipe does not show that."""
    state, recipe = ale.cloneState(), game.recipe
    variants = (
        ("mode", state.getCurrentMode(), ale.getAvailableModes()[0] if recipe.mode is None else recipe.mode),
        ("difficulty", state.getDifficulty(), recipe.difficulty or 0),
    )
    return [f"changed to {name} {played}" for name, played, declared in variants if played != declared]
