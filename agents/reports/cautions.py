"""What makes a comparison of algorithms unfair, or its intervals too narrow."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator, Mapping

from ..estimates import RESAMPLES
from ..references import References
from .gathering import Gathered

# The discount is a setting of learning, which training adds to any recipe. It changes nothing in a game.
_DISCOUNT = re.compile(r" additional_discount=\S+")


def cautions(algorithms: Mapping[str, Gathered], references: References, resamples: int) -> Iterator[str]:
    yield from _about_recipes(algorithms)
    all_games = sorted({game for gathered in algorithms.values() for game in gathered.scores})
    if unknown := [game for game in all_games if game not in references.games]:
        yield f"there is no human score for {', '.join(unknown)}, which the aggregates leave out"
    for name, gathered in algorithms.items():
        counts = {game: len(runs) for game, runs in gathered.scores.items()}
        if lacking := [game for game in all_games if game not in counts]:
            yield f"{name!r} lacks {', '.join(lacking)}: aggregates over different games cannot be compared"
        if single := [game for game, count in counts.items() if count == 1]:
            effect = "it has no intervals" if len(single) == len(counts) else "its intervals are too narrow"
            yield f"{name!r} has a single run of {', '.join(single)}, so {effect}"
        most = max(counts.values())
        if fewer := [game for game, count in counts.items() if 1 < count < most]:
            yield f"{name!r} has fewer runs of {', '.join(fewer)} than the {most} of other games, so they weigh less"
    if resamples < RESAMPLES:
        yield f"with so many runs, intervals come from {resamples:,} resamples and not {RESAMPLES:,}"


def _about_recipes(algorithms: Mapping[str, Gathered]) -> Iterator[str]:
    users: dict[str, dict[str, None]] = collections.defaultdict(dict)
    for name, gathered in algorithms.items():
        for recipe in gathered.recipes:
            users[_DISCOUNT.sub("", recipe)][repr(name)] = None
    unnamed = users.pop("", None)
    listing = "; ".join(f"{recipe!r} for {', '.join(names)}" for recipe, names in users.items())
    if len(users) > 1:
        yield f"the recipes differ, so these scores do not measure the same task: {listing}"
    if unnamed and users:
        yield f"rows of {', '.join(unnamed)} name no recipe: check that they were played like the rest, under {listing}"
