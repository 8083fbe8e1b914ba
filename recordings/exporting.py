"""Recorded games as a Minari dataset."""

from __future__ import annotations

import itertools
import shutil
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium
import numpy as np
import tqdm
from gymnasium.vector import utils

from .. import environments, recipes
from .._internal import imports
from ..processors.structures import map_structure
from ..recipes.making import make_gymnasium
from . import pipelines
from .game import Game, checked_games, playing, recipe_for
from .pipelines import Pipeline


def to_minari(games: Iterable[Game], dataset_id: str, pipeline: Pipeline = None, **metadata: Any) -> Any:
    """Writes games as a local Minari dataset, without loss. It needs the extra `minari`.

    Each episode becomes one of Minari's, so where lives are episodes, a game gives several.

    Args:
        games: What `load` gave, or some of it. They must have the same actions and size of observations.
        dataset_id: Minari's name for the new dataset, such as "mine/pong-v0".
        pipeline: As in `Game.steps`.
        **metadata: Other arguments of `minari.create_dataset_from_buffers`, such as `author` or `description`.

    Returns:
        The `minari.MinariDataset`.
    """
    games, minari = checked_games(games), imports.require("minari", extra="minari")
    plans = [(game, recipe_for(game, pipeline)) for game in games]
    minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    folder = minari.storage.get_dataset_path(dataset_id)
    if folder.exists():
        raise ValueError(f"{folder} exists already: choose another dataset_id, or call minari.delete_dataset first")
    with playing(games[0]) as frames:
        spaces = _spaces(pipelines.around(frames, plans[0][1]))
    # Minari can build the environment again only if one game under one recipe gave all the observations.
    if pipeline is None and len({(game.game, game.recipe) for game in games}) == 1:
        metadata.setdefault("env", make_gymnasium(games[0].game, recipe=games[0].recipe))
    progress: Any = tqdm.tqdm(plans, desc="replaying", unit=" games", leave=False)
    episodes = itertools.chain.from_iterable(_episodes(game, recipe, spaces) for game, recipe in progress)
    buffers = (minari.data_collector.EpisodeBuffer(**episode) for episode in episodes)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`?\\w+`? is (set to )?None", module="minari")  # It asks for metadata.
            return minari.create_dataset_from_buffers(dataset_id, buffers, jpeg_encoding=False, **spaces, **metadata)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Half a dataset would load as a whole one.
        raise


def _spaces(environment: Any) -> dict[str, gymnasium.Space]:
    env = environments.ToGymnasium(environment)
    return {"observation_space": env.observation_space, "action_space": env.action_space}


def _episodes(game: Game, recipe: recipes.Recipe, spaces: dict[str, gymnasium.Space]) -> Iterator[dict[str, Any]]:
    with playing(game) as frames:
        environment: Any = pipelines.around(frames, recipe)
        if (own := _spaces(environment)) != spaces:
            raise ValueError(f"{game.path} has {own}, unlike the first game's {spaces}: export them apart")
        observations, actions, rewards = [], [], []
        for timestep, action in pipelines.steps(frames, environment):
            observations.append(map_structure(np.array, timestep.observation))
            actions.append(action)
            rewards.append(timestep.reward)
            if timestep.last():
                is_last = np.arange(len(actions) - 1) == len(actions) - 2
                yield {
                    "observations": _stacked(observations, spaces["observation_space"]),
                    "actions": np.array(actions[:-1], np.int64),
                    "rewards": np.array(rewards[1:], np.float64),
                    "terminations": is_last & environment.ending.terminated,
                    "truncations": is_last & environment.ending.truncated,
                }
                observations, actions, rewards = [], [], []


def _stacked(observations: list[Any], space: gymnasium.Space) -> Any:
    """In the space's own types, as the recovered environment gives them."""
    empty: Any = utils.create_empty_array(space, len(observations))
    return utils.concatenate(space, observations, empty)
