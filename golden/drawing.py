"""Labelled pictures, laid out on a sheet."""

from __future__ import annotations

import dataclasses
import functools
import pathlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .._internal import files
from .._internal.files import Path
from . import pixels

# Pure grays, so that smoothed letters take no colours from a GIF's palette.
_PAPER, _CARD, _INK, _FAINT_INK = ((gray,) * 3 for gray in (255, 236, 20, 80))
_GAP, _LINE = 10, 18
_TITLE_SIZE, _TEXT_SIZE = 15, 13
_SHEET_WIDTH = 1280
_PICTURE_SIDE = 240
MOST_PICTURES = 6
_MOST_CHARACTERS = 110


@dataclasses.dataclass
class Card:
    title: str
    notes: Sequence[str] = ()
    pictures: Sequence[np.ndarray] = ()


def output_path(path: Path, *suffixes: str) -> pathlib.Path:
    """Refuses a path that cannot be written, before any time is spent on the picture."""
    path = files.user_path(path)
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise ValueError(f"the output must be a {' or '.join(suffixes)} file, got {str(path)!r}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: create the folder {path.parent} first")
    return path


def save(image: Image.Image, path: pathlib.Path, **options: Any) -> None:
    with files.atomic_write(path) as file:
        image.save(file, path.suffix[1:].upper(), optimize=True, **options)


def sheet(heading: str, cards: Sequence[Card]) -> Image.Image:
    """The cards from left to right, in as many rows as they need."""
    rows: list[list[Image.Image]] = [[]]
    for card in map(_draw_card, cards):
        if rows[-1] and _width_of([*rows[-1], card]) > _SHEET_WIDTH:
            rows.append([])
        rows[-1].append(card)
    heading, heights = _shortened(heading), [max(card.height for card in row) for row in rows]
    width = max(*map(_width_of, rows), _text_width(heading, _TITLE_SIZE) + 2 * _GAP)
    top = 2 * _GAP + _LINE
    image = Image.new("RGB", (width, top + sum(heights) + _GAP * len(rows)), _PAPER)
    ImageDraw.Draw(image).text((_GAP, _GAP), heading, _INK, _font(_TITLE_SIZE))
    for row, height in zip(rows, heights, strict=True):
        left = _GAP
        for card in row:
            image.paste(_CARD, (left, top, left + card.width, top + height))
            image.paste(card, (left, top))
            left += card.width + _GAP
        top += height + _GAP
    return image


def _draw_card(card: Card) -> Image.Image:
    shown = [_draw_picture(picture) for picture in card.pictures[-MOST_PICTURES:]]
    notes = [
        *card.notes,
        *[f"the last {len(shown)} of {len(card.pictures)} pictures"] * (len(shown) < len(card.pictures)),
    ]
    lines = [
        (_shortened(card.title), _TITLE_SIZE, _INK),
        *((_shortened(note), _TEXT_SIZE, _FAINT_INK) for note in notes),
    ]
    width = max(_width_of(shown), *(_text_width(text, size) + 2 * _GAP for text, size, _ in lines))
    pictures_height = max((picture.height + _GAP for picture in shown), default=_GAP // 2)
    image = Image.new("RGB", (width, _LINE * len(lines) + pictures_height + 2 * _GAP), _CARD)

    left, top = _GAP, _GAP + _LINE + _GAP // 2
    for picture in shown:
        # An outline, since Pong's walls have the card's gray.
        image.paste(_FAINT_INK, (left - 1, top - 1, left + picture.width + 1, top + picture.height + 1))
        image.paste(picture, (left, top))
        left += picture.width + _GAP
    for number, (text, size, ink) in enumerate(lines):
        top = _GAP + number * _LINE + (pictures_height if number else 0)
        ImageDraw.Draw(image).text((_GAP, top), text, ink, _font(size))
    return image


def _draw_picture(picture: np.ndarray) -> Image.Image:
    """Scaled by a whole factor and never smoothed, so that the pixels shown are the real ones."""
    side = max(picture.shape[:2])
    thinning = max(1, side // _PICTURE_SIDE)
    image = Image.fromarray(np.ascontiguousarray(pixels.as_bytes(picture[::thinning, ::thinning])))
    factor = max(1, _PICTURE_SIDE // side)
    return image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)


def _width_of(images: Sequence[Image.Image]) -> int:
    return sum(image.width + _GAP for image in images) + _GAP


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MOST_CHARACTERS else f"{text[: _MOST_CHARACTERS - 3]}..."


def _text_width(text: str, size: int) -> int:
    return int(_font(size).getlength(text)) + 1


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
