"""`evaluate`: works out who plays which episodes, and where."""

from __future__ import annotations

import collections
import functools
import itertools
import os
import pathlib
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ... import recipes
from ..._internal import checks, files, imports, processes
from ...environments import sources
from ...environments.games import settings_of
from ...recipes.making import with_pipeline
from ...recipes.recorded import recorded
from ..labels import recipe_label
from ..loop import Agent, Batched
from ..references import suites
from . import batched, builders, episodes, generators, ray_workers, resuming, summary
from .episodes import Entry, Job, Task
from .score_file import Names

MAX_EPISODES = 100_000
_MAX_WORKERS = 1024
_MAX_SEED = 2**32 - 1
_MAX_STEP = 10**15 - 1


def evaluate(
    agent: str | os.PathLike[str] | Callable[..., Agent] | Agent | Batched,
    output: str | os.PathLike[str],
    *,
    games: sources.Game | Iterable[sources.Game] | None = None,
    seeds: Iterable[int] = (1,),
    num_episodes: int = 10,
    recipe: str | recipes.Recipe | None = None,
    allow_other_recipe: bool = False,
    num_workers: int | None = None,
    ray_address: str | None = None,
    progress: bool | None = False,
    agent_arguments: Mapping[str, Any] | None = None,
    algorithm: str | None = None,
    run: str | int | None = None,
    step: int | None = None,
    record: str | os.PathLike[str] | None = None,
    plot: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **overrides: Any,
) -> Any:
    """Plays whole games, and writes their raw scores to a file that `report` reads.

    Episodes that the file has already are reused, once some of each game's play has been repeated and is the same.

    Args:
        agent: "random", a checkpoint's path, a folder of training runs, a function that builds an agent or its
            name as "module:function", an agent object, or a `Batched` policy.
        output: The CSV to write or resume.
        games: Names or ids, a set such as "atari57", or functions that build an environment, also as
            "module:function". By default a checkpoint's own game, and otherwise Pong.
        seeds: The seeds of the games to play.
        num_episodes: Episodes for each title and seed. Each is a whole game.
        recipe: The protocol. By default a checkpoint's own, and otherwise dqn_zoo.
        allow_other_recipe: Lets a checkpoint play under another recipe than its own.
        num_workers: Local processes, by default one for each core. 0 plays in this process, as an object must.
        ray_address: Plays on this Ray cluster instead.
        progress: Whether to show a progress bar. None shows it if stderr is a terminal.
        agent_arguments: More keywords for the function that builds the agent.
        algorithm: The algorithm's name in the file. By default it is made from the agent and its settings.
        run: The training run's name in the file. By default a checkpoint's training seed, and otherwise 1.
        step: How far the agent has trained, for a report's curves. Rows of other steps are kept, and never reused.
        record: A folder for a recording of each episode. Stored episodes that it lacks are played again.
        plot: A .png, .pdf or .svg file for a plot of the scores.
        overwrite: Drops the file's rows, and starts anew. With `step`, the rows of other steps and games stay.
        **overrides: Fields of the recipe.

    Returns:
        An `Evaluation`. For a folder of runs, a dict of them by each run's path within the folder.
    """
    imports.require("scipy.stats", extra="evaluate")  # Needed only at the end, which may be hours away.
    path = files.user_path(output)
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise ValueError(f"output must be a file whose name ends in .csv, got {str(output)!r}")
    is_folder, found = builders.is_folder_of_runs(agent), builders.find(agent, agent_arguments)
    plot_path = None if plot is None else _plot_path(plot, is_folder)
    folder = files.user_path(record) if record else None
    seeds = _checked_seeds(seeds)
    runner = _runner(found.get(""), num_workers, ray_address, seeds[0])
    step = None if step is None else checks.integer("step", step, 0, _MAX_STEP)

    named = {} if games is None else _games_by_label(games)
    _check_games(found.values(), named, is_folder)
    label_of = functools.cache(recipe_label)
    places: dict[Entry, str] = {}
    with generators.seeded(0):  # A user's game may draw from them as it is built.
        for place, builder in found.items():
            for game in [builder.only_game] if builder.only_game else sorted(named) or ["pong"]:
                source = named.get(game, game)
                played = builder.recipe_for(source, recipe, overrides, allow_other_recipe)
                label = label_of(played, source) if sources.is_function(source) else label_of(played)
                run_names = _name("algorithm", algorithm, builder.algorithm), _name("run", run, builder.run)
                places[Entry(builder, game, source, played, Names(builder.label, label, *run_names))] = place
        _check_distinct(places)
        entries = [entry for entry in places if not named or entry.game in named]
        tasks = _tasks(entries, seeds, num_episodes, is_recorded=record is not None)
        _check_fit(entries, folder or record)

    scores = resuming.Scores(path, list(places), step, checks.boolean("overwrite", overwrite))
    scores.complete(tasks, runner, folder, progress)
    by_place = collections.defaultdict(list)
    for task in tasks:
        by_place[places[task[0]]].append(task)
    evaluations = {}
    for place, own in by_place.items():
        labels = "; ".join(dict.fromkeys(entry.names.recipe for entry, _ in own))
        evaluations[place] = summary.summarize(found[place].label, labels, scores.of(own))
    if plot_path:
        summary.draw(plot_path, evaluations[""])
    return evaluations if is_folder else evaluations[""]


def _plot_path(plot: files.Path, is_folder: bool) -> pathlib.Path:
    path = files.user_path(plot)
    if is_folder:
        raise ValueError(f"a plot shows one agent: leave out {str(plot)!r}, and draw the runs with `framestep report`")
    if path.suffix.lower() not in summary.PLOT_SUFFIXES:
        raise ValueError(f"plot must be a file that ends in {', '.join(summary.PLOT_SUFFIXES)}, got {str(plot)!r}")
    imports.require("matplotlib.figure", extra="evaluate")
    return path


def _runner(builder: Any, num_workers: int | None, ray_address: str | None, seed: int) -> resuming.Runner:
    if num_workers is not None:
        checks.integer("num_workers", num_workers, 0, _MAX_WORKERS)
    if isinstance(builder, builders.FromBatched):
        if ray_address is not None:
            raise ValueError(
                f"a Batched policy stays in this process: leave out ray_address={ray_address!r}, or for Ray give a "
                "function that builds the agent"
            )
        return lambda tasks, num_repeats: batched.run(tasks, builder.policy, num_workers, seed, num_repeats)
    is_object = isinstance(builder, builders.FromObject)
    if is_object and (num_workers or ray_address is not None):
        raise ValueError(
            "an agent object plays in this process: give num_workers=0, or for workers a function that builds the agent"
        )
    if ray_address is None:
        count = 0 if is_object else processes.worker_count(num_workers, _MAX_WORKERS)
        return lambda tasks, _: processes.as_finished(episodes.play, tasks, count, name=lambda task: str(task[1]))
    if num_workers is not None:
        raise ValueError(f"a Ray cluster plays one game on each of its CPUs: leave out num_workers={num_workers}")
    return lambda tasks, _: ray_workers.run(tasks, ray_address)


def _games_by_label(games: sources.Game | Iterable[sources.Game]) -> dict[str, sources.Game]:
    """Each game as it was given, since an id says more than its label."""
    named: dict[str, sources.Game] = {}
    listed: Any = games.split(",") if isinstance(games, str) else games if isinstance(games, Iterable) else [games]
    for given in listed:
        suite = None if sources.is_function(given) else suites().get("".join(filter(str.isalnum, str(given).lower())))
        for game in suite or [given.strip() if isinstance(given, str) else given]:
            label, source = sources.game_label(game), builders.for_workers(game)
            if _identity(first := named.setdefault(label, source)) != _identity(source):
                raise ValueError(
                    f"two games are called {label}, {first!r:.100} and {source!r:.100}: leave one out. "
                    "Functions get different names from `def` or functools.partial"
                )
    if not named:
        raise ValueError(f"games must name at least one game, or {' or '.join(suites())}, got {games!r}")
    return named


def _identity(game: sources.Game) -> Any:
    """What tells apart two games with one label."""
    if sources.is_reference(game):
        return imports.load_function(game)  # type: ignore[arg-type]
    return game if callable(game) else settings_of(game)


def _check_games(found: Iterable[builders.Builder], named: Iterable[str], is_folder: bool) -> None:
    """A checkpoint plays its own game. Among a folder's runs, `games` picks."""
    known = sorted({builder.only_game for builder in found if builder.only_game})
    if known and (lacking := ", ".join(sorted(set(named) - set(known)))):
        if not is_folder or set(named).isdisjoint(known):
            subject = "the folder's runs play" if is_folder else "the checkpoint plays"
            raise ValueError(f"{subject} {', '.join(known)} only, and not {lacking}: leave games out")
        warnings.warn(f"the folder has no run of {lacking}", stacklevel=3)


def _name(kind: str, given: str | int | None, default: str) -> str:
    if given is not None and not str(given).strip("' \t\r\n"):
        raise ValueError(f"{kind} must be a name, got {given!r}: leave it out for {default!r}")
    return default if given is None else str(given)


def _check_distinct(places: Mapping[Entry, str]) -> None:
    firsts: dict[tuple[str, ...], str] = {}
    for entry, place in places.items():
        if (first := firsts.setdefault((entry.game, *entry.names.keys()[1:]), place)) != place:
            raise ValueError(
                f"{first} and {place} would both be run {entry.names.run} of {entry.names.algorithm!r} in "
                f"{entry.game}: leave out --run and --algorithm, or evaluate a folder that holds only one of them"
            )


def _checked_seeds(seeds: Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        raise TypeError(f"seeds must be a list such as [1, 2, 3], got {seeds!r}")
    checked = [checks.integer("each seed", seed, 0, _MAX_SEED) for seed in itertools.islice(seeds, MAX_EPISODES + 1)]
    if not checked or len(set(checked)) != len(checked):
        raise ValueError(f"seeds must be one or more different numbers, got {checked!r:.100}")
    return checked


def _tasks(entries: list[Entry], seeds: list[int], num_episodes: int, is_recorded: bool) -> list[Task]:
    total = len(entries) * len(seeds) * checks.integer("num_episodes", num_episodes, 1)
    if total > MAX_EPISODES:
        raise ValueError(
            f"runs, games, seeds and num_episodes come to {total:,} episodes, past the limit of {MAX_EPISODES:,}: "
            "ask for fewer"
        )
    # Episode by episode, so that an evaluation that is stopped has something for every run and game.
    order = enumerate(itertools.product(range(1, num_episodes + 1), seeds))
    return [
        (entry, Job(entry.game, seed, episode, place, is_recorded))
        for place, (episode, seed) in order
        for entry in entries
    ]


def _check_fit(entries: list[Entry], record: files.Path | None) -> None:
    """Finds a setting that does not fit before any worker starts. Only modes make every Atari game worth loading."""
    checked = set()
    for entry in entries:
        recipe = entry.recipe
        is_like_others = recipe.mode is None and recipe.difficulty is None and not sources.is_function(entry.source)
        if (case := (entry.names.recipe, None if is_like_others else entry.game)) not in checked:
            checked.add(case)
            with recorded(recipe.environment(entry.source), recipe, record) as frames:
                entry.builder.check(recipe, frames)
                with_pipeline(frames, recipe)
