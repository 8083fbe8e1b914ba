"""The saved state of a `GymAtari`."""

from __future__ import annotations

from typing import Any

import dm_env
import numpy as np

from .._internal import states
from .base import Ending, Tally


def save(game: Any) -> dict[str, Any]:
    own = {
        "recording": states.Plain(game.emulator.get_state()),
        "random": game.np_random.bit_generator.state,
        "latest": game.latest,
        "ending": game.ending and game.ending.value,
        "tally": vars(game.tally),
    }
    return states.stamp(repr(game), own=states.encode(own))


def restore(game: Any, state: dict[str, Any], seed: int | None = None) -> dm_env.TimeStep | None:
    with states.seeding(seed) as seed, states.reading(repr(game), state):
        own = states.decode(state["own"])
        latest = None if own["latest"] is None else states.timestep_fields(own["latest"], 3)
        ending = None if own["ending"] is None else Ending(states.count(own["ending"], 1, 7))
        tally = Tally(states.number(own["tally"]["score"]), states.count(own["tally"]["frames"]))
        random = states.generator_state(own["random"])  # Checked first: once the emulator is set, nothing may fail.
        game.emulator.set_state(own["recording"], seed)
    if seed is None:
        game.np_random.bit_generator.state = random
    game.latest, game.ending, game.tally = latest, ending, tally
    game.running, game.lives = latest is not None and ending is None, game.ale.lives()
    return latest and dm_env.TimeStep(*latest, (game.emulator.picture(), np.int32(game.lives)))
