"""Checking a recorded game: its score, by playing it again, and that it was played as its recipe says."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import processors, recipes
from ..environments import Ending
from ..environments.recorder.tape import First, Last, Tape
from ..recipes import assembly
from . import playback
from .game import Game, play_back, tape_of

_SHORTEST_GAME = 150  # No game is over within this many frames of no-ops.


class Verdict(NamedTuple):
    """What a replay has shown. A game that fails has nothing but its `failure`."""

    failure: str | None = None
    score: float = 0.0
    repeat: int = 1
    has_own_stages: bool = False
    is_over: bool = False
    changes: tuple[str, ...] = ()  # Whatever had a hand in the score beside the agent's actions.


class _Opening(NamedTuple):
    """What a replay has seen up to the first timestep."""

    buttons: bytearray
    frames_of_reset: int
    loses_life: bool


def verify(game: Game, from_seed: bool = False) -> Verdict:
    """With `from_seed`, a game that has a seed is also played in a new environment with that seed."""
    try:
        verdict = _replay(game)
        if from_seed and game.seed is not None and game.finished and not verdict.changes:
            _play_from_seed(game, verdict)
    except ValueError as error:
        return Verdict(str(error))
    return verdict


def noop_frames(recipe: recipes.Recipe, repeat: int, has_fire: bool) -> tuple[int, int]:
    """The fewest and the most frames of no-ops that the recipe plays before a game's first timestep."""
    least = most = 0
    for noops in _declared_noops(recipe):
        unit = repeat if noops.unit == "repeat" else 1
        taken_off = int(noops.fire_counts and recipe.fire_reset and has_fire)
        least, most = least + max(noops.least - taken_off, 0) * unit, most + max(noops.most - taken_off, 0) * unit
    return least, most


def _declared_noops(recipe: recipes.Recipe) -> list[recipes.Noops]:
    return [wrapper for wrapper in recipe.wrappers if isinstance(wrapper, recipes.Noops)]


def _replay(game: Game) -> Verdict:
    frames = play_back(game)
    tape, ale = frames.tape, frames.ale
    changes = _other_variant(game.recipe, ale) + sorted({f"changed by {move[0]}" for move in tape.calls()})
    frames_of_reset = ale.getEpisodeFrameNumber()
    frames.find_episode()
    opening = _Opening(tape.buttons[: frames.tally.frames], frames_of_reset, frames.lives_lost > 0)
    frames.play_to_end()
    if not changes:  # A call can move the counts that these rest on.
        for breach in _breaches(game, frames, opening):
            raise ValueError(f"{game.path} was not played under its recipe: {breach}")
    is_over = ale.game_over(with_truncation=False)
    return Verdict(None, frames.tally.score, tape.setup.repeat, tape.setup.own_stages, is_over, tuple(changes))


def _other_variant(recipe: recipes.Recipe, ale: Any) -> list[str]:
    """`env.ale` can choose another mode or difficulty between games, and the recipe does not show that."""
    state = ale.cloneState()
    variants = (
        ("mode", state.getCurrentMode(), ale.getAvailableModes()[0] if recipe.mode is None else recipe.mode),
        ("difficulty", state.getDifficulty(), recipe.difficulty or 0),
    )
    return [f"changed to {name} {played}" for name, played, declared in variants if played != declared]


def _breaches(game: Game, frames: playback.Playback, opening: _Opening) -> Iterator[str]:
    """`frames` has played the whole game, under the recipe's sticky actions."""
    tape, recipe = frames.tape, game.recipe
    if tape.setup.actions != (actions := list(frames.console.buttons.values())):
        yield f"its actions are the buttons {tape.setup.actions}, and not {actions}"
    if not recipe.episodic_life and any(Ending.LIFE_LOST in Ending(last.ending) for last in _lasts(tape)):
        yield "a lost life ends an episode"
    if any(Ending(last.ending).ends_game for last in _lasts(tape) if last.frame < game.frames):
        yield "it goes on after its end"
    yield from _breaches_of_repeat(tape, recipe)
    yield from _breaches_of_noops(game, tape.setup.repeat, opening)
    yield from _breaches_of_limit(tape, recipe, frames.ale)


def _breaches_of_repeat(tape: Tape, recipe: recipes.Recipe) -> Iterator[str]:
    repeat = tape.setup.repeat
    if not tape.setup.own_stages and repeat != (declared := assembly.repeat_of(recipe.processor())[0]):
        yield f"its frame skip is {repeat}, and not {declared}"
    for start, stop in _episodes(tape):
        buttons = np.frombuffer(tape.buttons[start:stop], np.uint8)
        if (early := np.flatnonzero(buttons != buttons[::repeat].repeat(repeat)[: len(buttons)])).size:
            yield f"its action changes at frame {start + early[0]}, inside a frame skip of {repeat}"


def _breaches_of_noops(game: Game, repeat: int, opening: _Opening) -> Iterator[str]:
    recipe, played = game.recipe, opening.buttons.count(0)
    least, most = noop_frames(recipe, repeat, "FIRE" in game.action_meanings)
    # If a game ends among its no-ops, the next one plays only the rest. After a lost life, more are played.
    may_restart = any(noops.lost_life_restarts for noops in _declared_noops(recipe))
    may_end = most >= min(_SHORTEST_GAME, (recipe.max_episode_frames or np.inf) - opening.frames_of_reset)
    if not opening.loses_life and (played > most or (played < least and not (may_restart or may_end))):
        yield f"it starts with {played} frames of no-ops, and not {least} to {most}"
    if not recipe.fire_reset and played < len(opening.buttons):
        yield "it presses a button before its first timestep"


def _breaches_of_limit(tape: Tape, recipe: recipes.Recipe, ale: Any) -> Iterator[str]:
    limit = recipe.max_episode_frames
    kept_by_ale = limit if recipe.cap_from == "reset" and recipe.cap_counts_reset else None
    if tape.setup.ale_cap != (kept_by_ale or 0):
        yield f"ALE had the frame limit {tape.setup.ale_cap or None}, and not {kept_by_ale}"
    counted = len(tape.buttons) if recipe.cap_from == "reset" else sum(stop - start for start, stop in _episodes(tape))
    if limit and counted > limit:
        yield f"it has {counted} frames, past the frame limit of {limit}"
    is_at_limit = ale.game_truncated() if kept_by_ale else counted == limit
    final = [Ending(last.ending) for last in _lasts(tape) if last.frame == len(tape.buttons)]
    if final and final[0].truncated != is_at_limit:
        yield f"its ending does not fit the frame limit of {limit}"
    # After a lost life, such no-ops may begin a new game.
    may_restart = not final and any(noops.lost_life_restarts for noops in _declared_noops(recipe))
    if tape.finished and not (is_at_limit or may_restart or ale.game_over(with_truncation=False)):
        yield f"it stops before game over, and before the frame limit of {limit}"


def _lasts(tape: Tape) -> list[Last]:
    return [event for event in tape.events if isinstance(event, Last)]


def _episodes(tape: Tape) -> list[tuple[int, int]]:
    """The frames before each episode's start, and before its end."""
    frames = [event.frame for event in tape.boundaries()] + [len(tape.buttons)]
    return list(zip(frames[::2], frames[1::2], strict=False))


def _play_from_seed(game: Game, verdict: Verdict) -> None:
    """Gives the recorded actions to the recipe's own wrappers. The seed then decides the no-ops and sticky actions."""
    tape, stages = tape_of(game), (processors.SelectPicture(), processors.ActionRepeat(verdict.repeat))
    environment: Any = game.recipe.with_differences({"stages": stages}).environment(game.game, game.seed)
    actions = {button: action for action, button in enumerate(tape.setup.actions)}

    def require(condition: bool) -> None:
        if not condition:
            raise ValueError(f"{game.path} is not the game of its seed: they differ by frame {tally.frames}")

    timestep, tally = environment.reset(), environment.tally
    for event in tape.boundaries():
        if isinstance(event, First):
            timestep = environment.reset() if timestep.last() else timestep
            require((tally.frames, timestep.observation[1]) == (event.frame, event.lives))
            continue
        for button in tape.buttons[tally.frames : event.frame]:
            require(not timestep.last() and button in actions)
            timestep = environment.step(actions[button])
        require(timestep.last() and environment.ending.value == event.ending)
    if environment.ending is Ending.LIFE_LOST:  # The game has ended in the frames that follow.
        environment.reset()
        require(environment.tally is not tally)
    require((tally.score, tally.frames) == (verdict.score, game.frames))
