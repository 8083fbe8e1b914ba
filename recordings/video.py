"""A recorded game as a video."""

from __future__ import annotations

import contextlib
import itertools
import pathlib
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import tqdm
from PIL import Image

from .._internal import files, imports
from .game import Game, playing

_FRAMES_PER_SECOND = 60
_MP4_FRAMES, _GIF_FRAMES = 2, 3  # The console's frames for each picture. A GIF counts in hundredths of a second.
_MAX_GIF_FRAMES = 36_000  # Ten minutes. Pillow holds all of a GIF in memory.
_MP4_SCALE = 4, 3  # The console's pixels are wide. Enlarged, they also keep their colours through the codec.


def write(game: Game, path: files.Path) -> None:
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
    with playing(game) as playback, tqdm.tqdm(desc="filming", total=game.frames, unit=" frames", leave=False) as bar:
        while playback.find_episode():
            timestep = playback.reset()
            while not timestep.last():
                before, timestep = timestep, playback.step()
                if playback.tally.frames % every == 0 or timestep.last():
                    bar.update(playback.tally.frames - bar.n)
                    yield np.maximum(before.observation[0], timestep.observation[0])
