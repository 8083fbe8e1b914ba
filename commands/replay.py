"""Usage: framestep replay FOLDER_OR_FILE ... [--output=game.mp4] [--index=0]

Plays every recorded game again, checks it against its recording, and prints its score. The exit status is 1 if a
game fails or a file cannot be read. With --output, it writes one game as a video instead.
"""

from __future__ import annotations

import collections
import statistics

import tqdm
from absl import flags as absl_flags

from .. import flags
from .._internal import checks
from ..golden.configuration import describe_recipe
from ..recordings import auditing, parallel, video
from ..recordings.game import Game, search

SHARED_FLAGS = ()


def define_flags() -> None:
    absl_flags.DEFINE_string("output", None, "The .mp4 or .gif to write.")
    absl_flags.DEFINE_integer("index", None, "The game for --output, as the list numbers it; by default the best.")
    absl_flags.DEFINE_integer("num_workers", None, "Processes that play; by default one for each core.", lower_bound=0)


def main(arguments: list[str]) -> int:
    if not arguments:
        raise ValueError("name the folder that --record wrote to, as in `framestep replay games`")
    if flags.FLAGS.index is not None and flags.FLAGS.output is None:
        raise ValueError("--index chooses the game for a video: add --output=game.mp4")
    found = [search(path) for path in arguments]
    games = [game for some, _ in found for game in some]
    games.sort(key=lambda game: not game.finished)  # A finished game then has the index that `load` gives it.
    problems = [problem for _, some in found for problem in some]
    if not games and not problems[1:]:
        raise ValueError(problems[0] if problems else f"found no recorded game in {', '.join(arguments)}")
    for problem in problems:
        print(_printable(f"FAILED: {problem}"))
    if games and flags.FLAGS.output is not None:
        _film(games, flags.FLAGS.index, flags.FLAGS.output)
        return int(bool(problems))
    return _verify(games, failures=len(problems))


def _film(games: list[Game], index: int | None, output: str) -> None:
    if index is None:
        index = games.index(max(games, key=lambda game: (game.finished, game.score)))
    video.write(games[checks.integer("--index", index, 0, len(games) - 1)], output)
    print(_printable(f"wrote {output}, of {_line(index, games[index])}"))


def _verify(games: list[Game], failures: int) -> int:
    scores, verified, changed = collections.defaultdict(list), 0, 0
    for index, verdict in enumerate(parallel.each_game(auditing.audit, games, flags.FLAGS.num_workers)):
        game, notes = games[index], "; ".join(verdict.notes)
        line = _line(index, game) + (f" ({notes})" if notes else "") if verdict.verified else f"FAILED: {notes}"
        tqdm.tqdm.write(_printable(line))
        verified, failures = verified + verdict.verified, failures + (not verdict.verified)
        changed += verdict.changed
        if verdict.verified and game.finished:
            scores[_protocol(game)].append(game.score)
    for protocol, some in scores.items():
        if some[1:]:
            print(_printable(f"{protocol}: mean score {statistics.fmean(some):.1f} over {len(some)} finished games"))
    helped = f" ({changed} changed from outside the game)" if changed else ""
    print(f"{verified} verified{helped}" + (f", {failures} FAILED" if failures else ""))
    return int(bool(failures))


def _protocol(game: Game) -> str:
    return f"{game.game}, {describe_recipe(game.recipe)}"


def _line(index: int, game: Game) -> str:
    return f"game {index}: {_protocol(game)}: score {game.score:.0f} in {game.frames} frames"


def _printable(line: str) -> str:
    """A stranger's file must not forge lines of the report, by a line break in its name or its recipe's."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
