"""Usage: framestep replay FOLDER_OR_FILE ... [--scores=FILE] [--output=game.mp4] [--index=0]

Plays every recorded game again, checks it against its recording and its recipe, and prints its score. With --scores,
each row of that file needs a game that earns it. The exit status is 1 if a game or a row fails, or a file cannot be
read. With --output, it writes one game as a video instead.
"""

from __future__ import annotations

import collections
import functools
import statistics

import tqdm
from absl import flags as absl_flags

from .. import flags
from .._internal import checks
from ..agents import audit
from ..agents.evaluation import score_file
from ..agents.labels import printable
from ..golden.configuration import describe_recipe
from ..recordings import export, verifying
from ..recordings.game import Game, each_game, search
from ..recordings.verifying import Verdict

SHARED_FLAGS = ()


def define_flags() -> None:
    absl_flags.DEFINE_string("scores", None, "The score file that `framestep evaluate --record` wrote with the games.")
    absl_flags.DEFINE_string("output", None, "The .mp4 or .gif to write.")
    absl_flags.DEFINE_integer("index", None, "The game for --output, as the list numbers it; by default the best.")
    absl_flags.DEFINE_integer("num_workers", None, "Processes that play; by default one for each core.", lower_bound=0)


def main(arguments: list[str]) -> int:
    if not arguments:
        raise ValueError("name the folder that --record wrote to, as in `framestep replay games`")
    if flags.FLAGS.index is not None and flags.FLAGS.output is None:
        raise ValueError("--index chooses the game for a video: add --output=game.mp4")
    if flags.FLAGS.scores is not None and flags.FLAGS.output is not None:
        raise ValueError("--output writes a video, and checks no --scores: run the command once for each")
    rows = [] if flags.FLAGS.scores is None else score_file.read(flags.FLAGS.scores)
    if flags.FLAGS.scores is not None and not rows:
        raise ValueError(f"{flags.FLAGS.scores} has no rows: name the file that `framestep evaluate` wrote")
    found = [search(path) for path in arguments]
    games = list({game.path.resolve(): game for some, _ in found for game in some}.values())
    games.sort(key=lambda game: not game.finished)  # A finished game then has the index that `load` gives it.
    problems = [problem for _, some in found for problem in some]
    if not (games or problems[1:] or rows):
        raise ValueError(problems[0] if problems else f"found no recorded game in {', '.join(arguments)}")
    for problem in problems:
        _say(f"FAILED: {problem}")
    if games and flags.FLAGS.output is not None:
        _film(games, flags.FLAGS.index, flags.FLAGS.output)
        return int(bool(problems))

    verdicts, verify = [], functools.partial(verifying.verify, from_seed=bool(rows))
    for index, verdict in enumerate(each_game(verify, games, flags.FLAGS.num_workers)):
        verdicts.append(verdict)
        _say(f"FAILED: {verdict.failure}" if verdict.failure else _line(index, games[index], verdict))
    _say_means(games, verdicts)
    failures = _say_total(verdicts, len(problems))
    if rows:
        failures += _say_audit(rows, games, verdicts)
    return int(bool(failures))


def _film(games: list[Game], index: int | None, output: str) -> None:
    if index is None:
        index = games.index(max(games, key=lambda game: (game.finished, game.score)))
    game = games[checks.integer("--index", index, 0, len(games) - 1)]
    export.to_video(game, output)
    _say(f"wrote {output}, of game {index}: {game.game}: score {game.score:.0f} in {game.frames} frames")


def _line(index: int, game: Game, verdict: Verdict) -> str:
    stop = [] if verdict.is_over else ["reached the frame limit" if game.finished else "unfinished"]
    notes = "; ".join([*stop, *verdict.changes])
    result = f"score {verdict.score:.0f} in {game.frames} frames" + (f" ({notes})" if notes else "")
    return f"game {index}: {_protocol(game, verdict)}: {result}"


def _protocol(game: Game, verdict: Verdict) -> str:
    """A recipe's name says little, since anyone can give any recipe any name."""
    recipe = game.recipe
    least, most = verifying.noop_frames(recipe, verdict.repeat, "FIRE" in game.action_meanings)
    facts = [
        f"frame skip {verdict.repeat}",
        f"sticky actions {recipe.sticky_actions:g}",
        f"{least} to {most} no-op frames" if most else "no no-ops",
        f"frame limit {recipe.max_episode_frames}" if recipe.max_episode_frames else "no frame limit",
        *(["the user's own stages"] if verdict.has_own_stages else []),
    ]
    return f"{game.game}, {describe_recipe(recipe)} ({', '.join(facts)})"


def _say_means(games: list[Game], verdicts: list[Verdict]) -> None:
    scores = collections.defaultdict(list)
    for game, verdict in zip(games, verdicts, strict=True):
        if game.finished and not (verdict.failure or verdict.changes):
            scores[_protocol(game, verdict), game.recipe].append(verdict.score)
    for (protocol, _), some in scores.items():
        if some[1:]:
            _say(f"{protocol}: mean score {statistics.fmean(some):.1f} over {len(some)} finished games")


def _say_total(verdicts: list[Verdict], num_unreadable: int) -> int:
    """Returns the number of failures."""
    verified = sum(not verdict.failure for verdict in verdicts)
    changed, failures = sum(bool(verdict.changes) for verdict in verdicts), len(verdicts) - verified + num_unreadable
    helped = f" ({changed} changed from outside the game, and in no mean)" if changed else ""
    _say(f"{verified} verified{helped}" + (f", {failures} FAILED" if failures else ""))
    return failures


def _say_audit(rows: list[score_file.Row], games: list[Game], verdicts: list[Verdict]) -> int:
    """Returns the number of rows that fail."""
    unearned = list(audit.unearned_rows(rows, zip(games, verdicts, strict=True)))
    for row, reason in unearned:
        step = "" if row.step is None else f", step {row.step}"
        episode = f"{row.algorithm}, run {row.run}{step}, {row.game}, seed {row.seed}, episode {row.episode}"
        _say(f"FAILED: row {row.number} ({episode}): {reason}")
    if games and all(game.row is None for game in games):
        _say("no game names a row: only `framestep evaluate --record` records such games, from version 0.2.0 on")
    if others := audit.games_of_other_rows(rows, games):
        _say(f"games that were recorded for a row that this file lacks: {len(others)}, such as {others[0].path}")
    failed = f", {len(unearned)} FAILED" if unearned else ""
    _say(f"{len(rows) - len(unearned)} of {len(rows)} rows of {flags.FLAGS.scores} are earned{failed}")
    return len(unearned)


def _say(line: str) -> None:
    """A stranger's file must not forge lines of the report, by a line break in its name or its recipe's."""
    tqdm.tqdm.write(printable(line))
