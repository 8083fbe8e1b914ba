"""Score files of versions 1 and 2. Their rows have no step and no checksum, and version 1 holds one unnamed run.

An agent's label ended in a hash of its source file, showed text arguments, and left out those of a partial. A recipe's
label did not say whether the cap counted ALE's reset, and gave a function's game the recipe's settings.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from .recipes import read_label

Job = TypeVar("Job")

_RESULT = ("game", "seed", "episode", "score", "frames")
COLUMNS = {
    2: (*_RESULT, "agent", "recipe", "algorithm", "run", "format_version"),
    1: (*_RESULT, "agent", "recipe", "format_version"),
}
MISSING_CELLS = {"algorithm": "", "run": "1", "step": "", "checksum": ""}

# Their caps counted ALE's reset at first. Version 2 was written both before and after that was corrected.
_CORRECTED_CAPS = ("iris", "dqn_light")
_A_GAMES_OWN = ("sticky_actions", "full_action_space", "mode", "difficulty", "max_episode_frames", "cap_from")
_SOURCE_HASH = re.compile(r" [0-9a-f]{12}$", re.IGNORECASE)
_ARGUMENT = re.compile(r" (\w+)=")


def current_agent(version: int, agent: str, algorithm: str, argument_label: Callable[[Any], str]) -> tuple[str, str]:
    """The agent's label and the algorithm's name."""
    name = _SOURCE_HASH.sub("", agent.strip())
    label, start = name, 0
    while match := _ARGUMENT.search(label, start):
        try:
            value, end = json.JSONDecoder().raw_decode(label, match.end())
        except (ValueError, RecursionError):
            break
        head = label[: match.end()] + argument_label(value)
        label, start = head + label[end:], len(head)
    return label, agent if version == 1 else label if algorithm.strip() == name else algorithm


def recipe_settings(version: int, label: str) -> tuple[str, dict[str, Any]] | None:
    """The recipe's name and its changed settings, unless the label has a hash in place of some of them."""
    name, settings, opaque = read_label(label.strip())
    if version == 1 and name in _CORRECTED_CAPS:
        settings["cap_counts_reset"] = True
    return None if opaque else (name, settings)


def adopted(
    version: int, old: Any, new: Any, fits_but_for: Callable[[Collection[str]], bool], is_function: bool
) -> Any:
    """A row's names, with each of `new` that an earlier release would have written like that. Play must tell the rest.

    Args:
        old: The row's agent, recipe, algorithm and run, as a named tuple.
        new: Those of an evaluation.
        fits_but_for: Whether the row's label names the evaluation's recipe, if these settings are left aside.
        is_function: Whether a function builds the row's game.
    """
    unsaid = [*_A_GAMES_OWN, "cap_counts_reset"] if is_function else []
    if version == 2 and _has_corrected_cap(old.recipe):
        unsaid.append("cap_counts_reset")
    is_agent = set(old.agent.split()) <= set(new.agent.split())
    fits = {
        "agent": is_agent,
        "recipe": (" pipeline=" in old.recipe) == (" pipeline=" in new.recipe) and fits_but_for(unsaid),
        "algorithm": version == 1 or (is_agent and (old.algorithm, new.algorithm) == (old.agent, new.agent)),
        "run": version == 1,
    }
    return old._replace(**{column: getattr(new, column) for column in fits if fits[column]})


def episode_to_repeat(rows: Mapping[Job, Any]) -> Job:
    """The cheapest of rows without a checksum. If their cap is in doubt, it is the one that would have met it."""
    choose = max if any(_has_corrected_cap(row.recipe) for row in rows.values()) else min
    return choose(rows, key=lambda job: rows[job].frames)


def seeded_as(row: Any) -> str:
    """The label from which a row's seed was made. That of a partial once showed the text among its arguments."""
    return row.game_as_written if row.checksum is None and "(" in row.game else row.game


def _has_corrected_cap(label: str) -> bool:
    return label.partition(" ")[0] in _CORRECTED_CAPS
