"""Recorded games for other programs: as a Minari dataset, or as a video."""

from __future__ import annotations

import contextlib
import itertools
import pathlib
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from typing import IO, Any

import gymnasium
import numpy as np
from gymnasium.vector import utils
from PIL import Image

from .. import environments, recipes
from .._internal import files, imports
from ..processors.structures import map_structure
from ..recipes.making import make_gymnasium
from . import playback
from .game import Game, Pipeline, checked_games, play_back, progress_bar, recipe_for

_MAX_MINARI_SEED = 2**64 - 1
_FRAMES_PER_SECOND = 60
_MP4_FRAMES, _GIF_FRAMES = 2, 3  # The console's frames for each picture. A GIF counts in hundredths of a second.
_MAX_GIF_FRAMES = 36_000  # Ten minutes. Pillow holds all of a GIF in memory.
_MP4_SCALE = 4, 3  # The console's pixels are wide. Enlarged, they also keep their colours through the codec.


def to_minari(games: Iterable[Game], dataset_id: str, pipeline: Pipeline = None, **metadata: Any) -> Any:
    """Writes games as a local Minari dataset, without loss. It needs the extra `minari`.

    Each episode becomes one of Minari's, so where lives are episodes, a game gives several. An episode has a `seed` if
    the recovered environment gives it again from that seed and the episode's actions.

    Args:
        games: What `load` gave, or some of it. They must have the same actions and size of observations.
        dataset_id: Minari's name for the new dataset, such as "mine/pong-v0".
        pipeline: As in `Game.steps`.
        **metadata: Other arguments of `minari.create_dataset_from_buffers`, such as `author` or `description`.
            `jpeg_encoding=True` makes the images smaller, and lossy.

    Returns:
        The `minari.MinariDataset`.
    """
    games, minari = checked_games(games), imports.require("minari", extra="minari")
    plans = [(game, recipe_for(game, pipeline)) for game in games]
    if not re.search(r"-v\d+$", dataset_id):
        raise ValueError(f"Minari's dataset_id ends in a version: write {f'{dataset_id}-v0'!r} for {dataset_id!r}")
    minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    folder = minari.storage.get_dataset_path(dataset_id)
    if folder.exists():
        raise ValueError(f"{folder} exists already: choose another dataset_id, or call minari.delete_dataset first")
    spaces = _spaces(playback.with_pipeline(play_back(games[0]), plans[0][1]))
    # Minari can build the environment again only if one game under one recipe gave all the observations.
    is_recoverable = pipeline is None and "env" not in metadata and len({(g.game, g.recipe) for g in games}) == 1
    if is_recoverable:
        metadata["env"] = make_gymnasium(games[0].game, recipe=games[0].recipe)

    def buffers() -> Iterator[Any]:
        with progress_bar("replaying", sum(game.frames for game in games)) as bar:
            for game, recipe in plans:
                for episode in _episodes(game, recipe, spaces, is_recoverable):
                    yield minari.data_collector.EpisodeBuffer(**episode)
                bar.update(game.frames)

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`?\\w+`? is (set to )?None", module="minari")  # It asks for metadata.
            return minari.create_dataset_from_buffers(
                dataset_id, buffers(), **{"jpeg_encoding": False, **spaces, **metadata}
            )
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Half a dataset would load as a whole one.
        raise


def _spaces(environment: Any) -> dict[str, gymnasium.Space]:
    env = environments.ToGymnasium(environment)
    return {"observation_space": env.observation_space, "action_space": env.action_space}


def _episodes(
    game: Game, recipe: recipes.Recipe, spaces: dict[str, gymnasium.Space], is_recoverable: bool
) -> Iterator[dict[str, Any]]:
    frames = play_back(game)
    environment = playback.with_pipeline(frames, recipe)
    if (own := _spaces(environment)) != spaces:
        raise ValueError(f"{game.path} has {own}, unlike the first game's {spaces}: export them apart")
    has_seed = is_recoverable and not frames.tape.calls() and (game.seed or 0) <= _MAX_MINARI_SEED
    seed = game.seed if has_seed else None
    observations, actions, rewards = [], [], []
    for timestep, action in playback.steps(frames, environment):
        observations.append(map_structure(np.array, timestep.observation))
        actions.append(action)
        rewards.append(timestep.reward)
        if timestep.last():
            is_last = np.arange(len(actions) - 1) == len(actions) - 2
            ending = environment.ending or environments.Ending.CAP  # An unfinished game has none.
            yield {
                "seed": seed,
                "observations": _stacked(observations, spaces["observation_space"]),
                "actions": np.array(actions[:-1], np.int64),
                "rewards": np.array(rewards[1:], np.float64),
                "terminations": is_last & ending.terminated,
                "truncations": is_last & ending.truncated,
            }
            seed, observations, actions, rewards = None, [], [], []


def _stacked(observations: list[Any], space: gymnasium.Space) -> Any:
    """In the space's own types, as the recovered environment gives them."""
    empty: Any = utils.create_empty_array(space, len(observations))
    return utils.concatenate(space, observations, empty)


def to_video(game: Game, path: files.Path) -> None:
    suffix = pathlib.Path(path).suffix.lower()
    if suffix not in (".mp4", ".gif"):
        raise ValueError(f"the video's name must end in .mp4 or .gif, got {path}")
    with files.atomic_write(path) as file:
        (_write_mp4 if suffix == ".mp4" else _write_gif)(game, file)


def _write_gif(game: Game, file: IO[bytes]) -> None:
    if game.frames > _MAX_GIF_FRAMES:
        raise ValueError(f"{game.frames:,} frames are past the limit of {_MAX_GIF_FRAMES:,} for a GIF: write an .mp4")
    images = (Image.fromarray(picture).quantize(dither=Image.Dither.NONE) for picture in _pictures(game, _GIF_FRAMES))
    duration = 1000 * _GIF_FRAMES // _FRAMES_PER_SECOND
    next(images).save(file, "GIF", save_all=True, append_images=images, duration=duration, loop=0)


def _write_mp4(game: Game, file: IO[bytes]) -> None:
    ffmpeg = imports.require("imageio_ffmpeg", extra="video")
    pictures = _pictures(game, _MP4_FRAMES)
    first = next(pictures)
    scale = ["-vf", "scale=iw*{}:ih*{}:flags=neighbor".format(*_MP4_SCALE)]
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "game.mp4")
        settings: dict[str, Any] = {"fps": _FRAMES_PER_SECOND // _MP4_FRAMES, "macro_block_size": 1}
        with contextlib.closing(ffmpeg.write_frames(path, first.shape[1::-1], output_params=scale, **settings)) as sink:
            sink.send(None)
            for picture in itertools.chain([first], pictures):
                sink.send(picture)
        file.write(path.read_bytes())


def _pictures(game: Game, every: int) -> Iterator[np.ndarray]:
    """Each pools two frames, since many sprites flicker."""
    frames = play_back(game, whole_game=True)
    timesteps = (timestep for timestep, _ in playback.steps(frames, frames))
    with progress_bar("filming", game.frames) as bar:
        for count, (before, timestep) in enumerate(itertools.pairwise(timesteps), start=1):
            if count % every == 0 or timestep.last():
                bar.update(frames.tally.frames - bar.n)
                yield np.maximum(before.observation[0], timestep.observation[0])
