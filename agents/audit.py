"""Whether recorded games earn the rows of a score file."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator

from .._internal.migrations.recipes import read_label
from ..recordings.game import Game
from ..recordings.verifying import Verdict
from .evaluation.episodes import seeds_of
from .evaluation.score_file import Row, key_of, score_text
from .labels import names_recipe


def unearned_rows(rows: Iterable[Row], replays: Iterable[tuple[Game, Verdict]]) -> Iterator[tuple[Row, str]]:
    """Each row that no game earns, and why. The verdicts must come from `verify(game, from_seed=True)`."""
    recorded = collections.defaultdict(list)
    for game, verdict in replays:
        if game.row is not None:
            recorded[key_of(game.row)].append((game, verdict))
    seen: dict[object, Row] = {}
    for row in rows:
        key = key_of(row.cells())
        objections = [_objection(row, game, verdict) for game, verdict in recorded[key]]
        if key in seen:
            yield row, f"it repeats row {seen[key].number}"
        elif all(objections):
            yield (
                row,
                next(
                    filter(None, objections),
                    "no game was recorded with these cells: the row has been edited, or its game is missing",
                ),
            )
        seen.setdefault(key, row)


def games_of_other_rows(rows: Iterable[Row], games: Iterable[Game]) -> list[Game]:
    """Those of another evaluation, or of rows that have been changed or deleted."""
    keys = {key_of(row.cells()) for row in rows}
    return [game for game in games if game.row is not None and key_of(game.row) not in keys]


def _objection(row: Row, game: Game, verdict: Verdict) -> str | None:
    """The game says that it belongs to the row, but anyone can write that into a file."""
    if verdict.failure:
        return f"{game.path} fails its replay"
    if verdict.changes:
        return f"{game.path} was {' and '.join(verdict.changes)}"
    if not game.finished:
        return f"{game.path} is unfinished"
    if (game.game, verdict.score, game.frames) != (row.game, row.score, row.frames):
        return f"{game.path} earns {score_text(verdict.score)} in {game.frames} frames of {game.game}"
    if min(row.seed, row.episode) < 0 or game.seed != seeds_of(row.game, row.seed, row.episode).game:
        return f"{game.path} was not played from the seed of this episode"
    names_code = "pipeline" in read_label(row.recipe)[2]
    if names_code != verdict.has_own_stages or not names_recipe(row.recipe, game.recipe):
        return f"{game.path} was played under another recipe than {row.recipe}"
    return None
