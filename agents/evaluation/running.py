"""Scores an agent over games and seeds, and resumes from the games that are already in the score file."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import pathlib
from collections.abc import Iterable
from typing import Any

import tqdm

from ... import environments, processors, recipes
from ..._internal import checks, extras, machine
from ..dqn.checkpoints import Description
from ..labels import changed_fields, recipe_label
from . import contestants, local_workers, ray_workers, score_file, score_plot, score_summary
from .jobs import Job, play_job
from .score_summary import Evaluation

_MAX_WORKERS = 1024
_MAX_SEED = 2**32 - 1


def evaluate(
    agent: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    games: str | Iterable[str] | None = None,
    seeds: Iterable[int] = (1,),
    num_episodes: int = 10,
    recipe: str | recipes.Recipe | None = None,
    allow_other_recipe: bool = False,
    num_workers: int | None = None,
    ray_address: str | None = None,
    progress: bool = False,
    **overrides: Any,
) -> Evaluation:
    """Plays `num_episodes` whole games for each game and seed. Writes the CSV `output`, and a plot beside it.

    `agent` is "random", a checkpoint's path or "module:function". `games` may hold "atari57". A checkpoint brings
    its game and recipe; otherwise they default to pong and dqn_zoo. Games run in new processes, so a script
    must call this under `if __name__ == "__main__":`.
    """
    for module in "scipy.stats", "matplotlib.figure":  # Needed only at the end, which may be hours away.
        extras.require(module, extra="evaluate")
    path = pathlib.Path(output)
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise ValueError(f"output must be a file whose name ends in .csv, got {str(output)!r}")
    if ray_address is None:
        count = machine.usable_cores() if num_workers is None else num_workers
        run = functools.partial(local_workers.run, num_workers=checks.integer("num_workers", count, 1, _MAX_WORKERS))
    elif num_workers is None:
        run = functools.partial(ray_workers.run, address=ray_address)
    else:
        raise ValueError(f"a Ray cluster plays one game on each of its CPUs: leave out num_workers={num_workers}")

    contestant = _contestant(agent)
    names = None if games is None else _game_names(games)
    if isinstance(contestant, contestants.Trained):
        trained = contestant.description
        chosen = _recipe_for_checkpoint(trained, recipe, overrides, allow_other_recipe)
        if names not in (None, [trained.game]):
            raise ValueError(f"the checkpoint plays {trained.game} only, got games={games!r}: leave games out")
        names = [trained.game]
    else:
        chosen, names = recipes.get("dqn_zoo" if recipe is None else recipe, **overrides), names or ["pong"]
    jobs = _jobs(names, seeds, num_episodes)
    _check_fit(chosen, names)

    labels = contestant.label, recipe_label(chosen)
    path.parent.mkdir(parents=True, exist_ok=True)
    with score_file.locked(path):
        results = score_file.read(path, *labels)
        if missing := [job for job in jobs if job not in results]:
            batches = run(functools.partial(play_job, contestant, chosen), missing)
            done = len(jobs) - len(missing)
            bar = tqdm.tqdm(total=len(jobs), initial=done, unit=" games", leave=False, disable=not progress)
            with contextlib.closing(batches), bar:
                for batch in batches:
                    try:
                        results |= batch
                        score_file.write(path, *labels, results)
                    except KeyboardInterrupt:
                        score_file.write(path, *labels, results | batch)
                        raise
                    bar.update(len(batch))

    by_game = itertools.groupby(sorted(jobs), lambda job: job.game)
    scores = {game: tuple(results[job].score for job in group) for game, group in by_game}
    evaluation = score_summary.summarize(*labels, scores)
    score_plot.draw(path.with_suffix(".png"), evaluation)
    return evaluation


def _contestant(agent: str | os.PathLike[str]) -> contestants.Contestant:
    if agent == "random":
        return contestants.Random()
    if isinstance(agent, os.PathLike) or (isinstance(agent, str) and os.path.exists(agent)):
        return contestants.Trained(os.fspath(agent))
    if isinstance(agent, str) and ":" in agent:
        return contestants.Imported(agent)
    raise ValueError(
        f"agent must be 'random', 'module:function' or the path of a checkpoint that exists, got {agent!r}"
    )


def _game_names(games: str | Iterable[str]) -> list[str]:
    names: set[str] = set()
    for name in games.split(",") if isinstance(games, str) else games:
        is_suite = str(name).strip().lower().replace("-", "") == "atari57"
        names.update(score_summary.references() if is_suite else [environments.game_name(name)])
    if not names:
        raise ValueError(f"games must name at least one game, or atari57, got {games!r}")
    return sorted(names)


def _jobs(games: list[str], seeds: Iterable[int], num_episodes: int) -> list[Job]:
    if not isinstance(seeds, Iterable):
        raise TypeError(f"seeds must be a list such as [1, 2, 3], got {seeds!r}")
    limit = score_file.MAX_GAMES
    checked = [checks.integer("each seed", seed, 0, _MAX_SEED) for seed in itertools.islice(seeds, limit + 1)]
    if not checked or len(set(checked)) != len(checked):
        raise ValueError(f"seeds must be one or more different numbers, got {checked!r:.100}")
    total = len(games) * len(checked) * checks.integer("num_episodes", num_episodes, 1)
    if total > limit:
        raise ValueError(
            f"games, seeds and num_episodes come to {total:,} games, past the limit of {limit:,}: ask for fewer"
        )
    # Episode by episode, so that an evaluation that is stopped has something for every game.
    return [Job(game, seed, episode) for episode in range(1, num_episodes + 1) for seed in checked for game in games]


def _check_fit(recipe: recipes.Recipe, games: list[str]) -> None:
    """Finds a setting that does not fit before any worker starts. Only modes make every game worth loading."""
    for game in games[:1] if recipe.mode is None and recipe.difficulty is None else games:
        with recipe.environment(game) as environment:
            processors.output_spec(recipe.processor(), environment.observation_spec())


def _recipe_for_checkpoint(
    trained: Description, recipe: str | recipes.Recipe | None, overrides: dict[str, Any], allow_other: bool
) -> recipes.Recipe:
    chosen = recipes.get(trained.recipe if recipe is None else recipe, **overrides)
    changes = changed_fields(trained.recipe, chosen)
    changes.pop("additional_discount", None)  # Training sets it on any recipe, and it changes no action.
    if not changes:
        return trained.recipe
    if not allow_other:
        raise ValueError(
            f"the checkpoint was trained under recipe {recipe_label(trained.recipe)!r}, not "
            f"{recipe_label(chosen)!r}: leave the recipe's settings out, or give --allow_other_recipe"
        )
    return chosen
