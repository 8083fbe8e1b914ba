"""Scores an agent over games and seeds, and resumes from the games that are already in the score file."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import itertools
import os
import pathlib
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tqdm

from ... import environments, recipes
from ..._internal import checks, files, imports, machine, processes
from ...environments import sources
from ...recipes.lookup import built_in_base
from ...recipes.making import with_pipeline
from ...recipes.recorded import recorded
from ..labels import recipe_label
from ..loop import Agent
from ..references import suites
from ..score_overflow import ScoreOverflowWarning
from . import agent_builders, local_workers, ray_workers, score_file, score_plot, score_summary
from .agent_lookup import check_distinct, find_builders, is_folder_of_runs, make_entry
from .jobs import Batches, Entry, Job, Outcome, Task

_Runner = Callable[[Sequence[Task]], Batches]

_MAX_WORKERS = 1024
_MAX_SEED = 2**32 - 1
_MAX_RESET_FRAMES = 200  # More than ALE plays in any game's reset.


def evaluate(
    agent: str | os.PathLike[str] | Callable[..., Agent] | Agent,
    output: str | os.PathLike[str],
    *,
    games: sources.Game | Iterable[sources.Game] | None = None,
    seeds: Iterable[int] = (1,),
    num_episodes: int = 10,
    recipe: str | recipes.Recipe | None = None,
    allow_other_recipe: bool = False,
    num_workers: int | None = None,
    ray_address: str | None = None,
    progress: bool = False,
    agent_arguments: Mapping[str, Any] | None = None,
    algorithm: str | None = None,
    run: str | int | None = None,
    record: str | os.PathLike[str] | None = None,
    **overrides: Any,
) -> Any:
    """Plays whole games, and writes their raw scores to a file that `report` reads.

    Args:
        agent: "random", a checkpoint's path, a folder of training runs, a function that builds an agent or its
            name as "module:function", or an agent object.
        output: The CSV to write or resume. One agent's plot goes beside it.
        games: Names, "atari57", "atari100k", or functions that build an environment, also as "module:function".
            By default a checkpoint's own game, and otherwise Pong.
        seeds: The seeds of the games to play.
        num_episodes: Episodes for each title and seed. Each is a whole game.
        recipe: The protocol. By default a checkpoint's own, and otherwise dqn_zoo.
        allow_other_recipe: Lets a checkpoint play under another recipe than its own.
        num_workers: Local processes, by default one for each core. 0 plays in this process, as an object must.
        ray_address: Plays on this Ray cluster instead.
        progress: Whether to show a progress bar.
        agent_arguments: More keywords for the function that builds the agent.
        algorithm: The algorithm's name in the file. By default it is made from the agent and its settings.
        run: The training run's name in the file. By default a checkpoint's training seed, and otherwise 1.
        record: A folder for a recording of each game that this call plays.
        **overrides: Fields of the recipe.

    Returns:
        An `Evaluation`. For a folder of runs, a dict of them by each run's path within the folder.
    """
    for module in "scipy.stats", "matplotlib.figure":  # Needed only at the end, which may be hours away.
        imports.require(module, extra="evaluate")
    path = pathlib.Path(output)
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise ValueError(f"output must be a file whose name ends in .csv, got {str(output)!r}")
    is_folder, found = is_folder_of_runs(agent), find_builders(agent, agent_arguments)
    runner = _runner(num_workers, ray_address, is_object=isinstance(found.get(""), agent_builders.FromObject))
    named = {} if games is None else _games_by_label(games)
    functions = {label: game for label, game in named.items() if sources.is_function(game)}
    entries = {
        place: dataclasses.replace(
            make_entry(builder, recipe, overrides, allow_other_recipe, algorithm, run),
            functions=functions,
            is_recorded=record is not None,
        )
        for place, builder in found.items()
    }
    check_distinct(entries)
    pairs = _pairings(list(entries.values()), sorted(named), is_folder)
    tasks = _tasks(pairs, seeds, num_episodes)
    _check_fit(pairs, record)

    results = _complete(score_file.ScoreFile(path, entries.values()), tasks, runner, progress, record)
    scores: dict[Entry, dict[str, list[float]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for entry, job in sorted(tasks, key=lambda task: task[1]):
        scores[entry][job.game].append(results[entry, job].score)
    evaluations = {
        place: score_summary.summarize(entry.builder.label, recipe_label(entry.recipe), scores[entry])
        for place, entry in entries.items()
        if entry in scores
    }
    if is_folder:
        return evaluations
    try:
        score_plot.draw(path.with_suffix(".png"), evaluations[""])
    except OSError as error:  # The scores are safe, and may lie in a read-only folder.
        warnings.warn(f"the plot was not drawn: {error}", stacklevel=2)
    return evaluations[""]


def _complete(
    file: score_file.ScoreFile, tasks: list[Task], runner: _Runner, progress: bool, record: files.Path | None
) -> score_file.Results:
    """Plays the tasks that `file` lacks. A finished file is only read, so it needs no lock."""
    results = file.read()
    if any(not entry.builder.recognizable or callable(entry.functions.get(job.game)) for entry, job in results):
        warnings.warn(
            f"the {len(results):,} games in {file.path} are taken to be this agent's, but a change to an object or "
            "to a function given from Python may go unnoticed: choose another output for a changed agent or game",
            stacklevel=3,
        )
    if record is not None and results and not any(pathlib.Path(record).iterdir()):
        warnings.warn(
            f"the {len(results):,} games in {file.path} are not played again, so {record} gets no recording of them: "
            "choose another output to record them all",
            stacklevel=3,
        )
    if all(task in results for task in tasks):
        return results
    if game := _game_with_the_other_cap(results):
        warnings.warn(
            f"the episodes of {game} in {file.path} were capped under the other setting of cap_counts_reset, which "
            "earlier releases had on: switch it to play the new episodes alike, or choose another output",
            stacklevel=3,
        )
    with file.locked():
        results = file.read()  # Another evaluation may have added to it before the lock was ours.
        missing = [task for task in tasks if task not in results]
        done = len(tasks) - len(missing)
        bar = tqdm.tqdm(total=len(tasks), initial=done, unit=" games", leave=False, disable=not progress)
        with contextlib.closing(runner(missing)) as batches, bar:
            for batch in batches:
                finished = {task: outcome.result for task, outcome in batch.items()}
                if record is not None:  # First, so that no score lacks its recording.
                    _save_recordings(pathlib.Path(record), batch.values())
                try:
                    results |= finished
                    file.write(results)
                except KeyboardInterrupt:
                    file.write(results | finished)
                    raise
                bar.update(len(batch))
                for (entry, job), outcome in batch.items():
                    for overflow in outcome.overflows:
                        place = f"{entry.algorithm}, run {entry.run}, in {job}"
                        warnings.warn(f"{place}: {overflow}", ScoreOverflowWarning, stacklevel=3)
    return results


def _game_with_the_other_cap(results: score_file.Results) -> str | None:
    """A label does not say whether the cap counted the frames of ALE's reset, but a capped episode's length does."""
    for (entry, job), result in results.items():
        recipe, cap = entry.recipe, entry.recipe.max_episode_frames
        if not cap or cap - result.frames > _MAX_RESET_FRAMES or sources.is_function(job.game):
            continue
        was_corrected = (base := built_in_base(recipe)) and not base.cap_counts_reset and recipe.cap_from == "reset"
        in_reset = _reset_frames(job.game) if was_corrected else 0
        if in_reset and result.frames == (cap if recipe.cap_counts_reset else cap - in_reset):
            return job.game
    return None


@functools.cache
def _reset_frames(game: str) -> int:
    with environments.GymAtari(game) as emulator:
        emulator.reset()
        return emulator.ale.getEpisodeFrameNumber()


def _save_recordings(folder: pathlib.Path, outcomes: Iterable[Outcome]) -> None:
    for outcome in outcomes:
        for name, content in outcome.recordings.items():
            with files.atomic_write(folder / name) as file:
                file.write(content)


def _runner(num_workers: int | None, ray_address: str | None, is_object: bool) -> _Runner:
    if is_object and (num_workers or ray_address is not None):
        raise ValueError(
            "an agent object plays in this process: give num_workers=0, or for workers a function that builds the agent"
        )
    if ray_address is not None:
        if num_workers is not None:
            raise ValueError(f"a Ray cluster plays one game on each of its CPUs: leave out num_workers={num_workers}")
        return functools.partial(ray_workers.run, address=ray_address)
    if num_workers is None:
        num_workers = machine.usable_cores() if processes.SUPPORTED and not is_object else 0
    count = checks.integer("num_workers", num_workers, 0, _MAX_WORKERS)
    return functools.partial(local_workers.run, num_workers=count) if count else local_workers.run_here


def _games_by_label(games: sources.Game | Iterable[sources.Game]) -> dict[str, sources.Game]:
    named: dict[str, sources.Game] = {}
    listed: Any = games.split(",") if isinstance(games, str) else games if isinstance(games, Iterable) else [games]
    for game in listed:
        if not sources.is_function(game):
            suite = suites().get("".join(filter(str.isalnum, str(game).lower())))
            named |= {name: name for name in suite or [sources.game_label(game)]}
            continue
        label = sources.game_label(game)
        # A worker never imports the user's script, so that function travels.
        function = imports.load_function(label) if isinstance(game, str) and label.startswith("__main__:") else game
        if named.setdefault(label, function if callable(function) else label) not in (function, label):
            raise ValueError(f"two games are called {label}: define each with `def`, or use functools.partial")
    if not named:
        raise ValueError(f"games must name at least one game, or {' or '.join(suites())}, got {games!r}")
    return named


def _pairings(entries: list[Entry], games: list[str], is_folder: bool) -> list[tuple[Entry, str]]:
    """Who plays which game. Among a folder's runs, `games` picks."""
    trained = [(entry, entry.only_game) for entry in entries if entry.only_game]
    if not trained:
        return [(entries[0], game) for game in games or ["pong"]]
    pairs = [(entry, game) for entry, game in trained if not games or game in games]
    known = sorted({game for _, game in trained})
    if lacking := ", ".join(game for game in games if game not in known):
        if not (is_folder and pairs):
            subject = "the folder's runs play" if is_folder else "the checkpoint plays"
            raise ValueError(f"{subject} {', '.join(known)} only, and not {lacking}: leave games out")
        warnings.warn(f"the folder has no run of {lacking}", stacklevel=3)
    return pairs


def _tasks(pairs: list[tuple[Entry, str]], seeds: Iterable[int], num_episodes: int) -> list[Task]:
    if not isinstance(seeds, Iterable):
        raise TypeError(f"seeds must be a list such as [1, 2, 3], got {seeds!r}")
    limit = score_file.MAX_GAMES
    checked = [checks.integer("each seed", seed, 0, _MAX_SEED) for seed in itertools.islice(seeds, limit + 1)]
    if not checked or len(set(checked)) != len(checked):
        raise ValueError(f"seeds must be one or more different numbers, got {checked!r:.100}")
    total = len(pairs) * len(checked) * checks.integer("num_episodes", num_episodes, 1)
    if total > limit:
        raise ValueError(
            f"runs, games, seeds and num_episodes come to {total:,} episodes, past the limit of {limit:,}: "
            "ask for fewer"
        )
    # Episode by episode, so that an evaluation that is stopped has something for every run and game.
    episodes = itertools.product(range(1, num_episodes + 1), checked, pairs)
    return [(entry, Job(game, seed, episode)) for episode, seed, (entry, game) in episodes]


def _check_fit(pairs: list[tuple[Entry, str]], record: files.Path | None) -> None:
    """Finds a setting that does not fit before any worker starts. Only modes make every Atari game worth loading."""
    checked: list[tuple[recipes.Recipe, str | None]] = []
    for entry, game in pairs:
        recipe = entry.recipe
        is_like_others = recipe.mode is None and recipe.difficulty is None and game not in entry.functions
        if (case := (recipe, None if is_like_others else game)) not in checked:
            checked.append(case)
            with recorded(recipe.environment(entry.functions.get(game, game)), recipe, record) as frames:
                with_pipeline(frames, recipe)
