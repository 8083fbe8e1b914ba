"""Checking a recorded game's score by playing it again."""

from __future__ import annotations

from typing import NamedTuple

from ale_py import ALEInterface

from .game import Game, playing


class Verdict(NamedTuple):
    verified: bool
    notes: list[str]  # What a reader of the score should know, or why the replay failed.
    changed: bool = False  # Whether anything but the agent's actions had a hand in the score.


def audit(game: Game) -> Verdict:
    try:
        with playing(game) as playback:
            changes = _changed_variant(game, playback.ale)
            while playback.find_episode():
                playback.reset()
                while playback.step().mid():
                    pass
            changes += [f"changed by {method}" for method in playback.methods_called]
            is_over = playback.ale.game_over(with_truncation=False)
    except ValueError as error:
        return Verdict(False, [str(error)])
    stop = [] if is_over else ["stopped before game over" if game.finished else "unfinished"]
    return Verdict(True, stop + changes, changed=bool(changes))


def _changed_variant(game: Game, ale: ALEInterface) -> list[str]:
    """`env.ale` can choose another mode or difficulty between games, and the recipe does not show that."""
    state, recipe = ale.cloneState(), game.recipe
    variants = (
        ("mode", state.getCurrentMode(), ale.getAvailableModes()[0] if recipe.mode is None else recipe.mode),
        ("difficulty", state.getDifficulty(), recipe.difficulty or 0),
    )
    return [f"changed to {name} {played}" for name, played, declared in variants if played != declared]
