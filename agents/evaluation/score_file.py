"""The CSV of an evaluation: one row for each finished game, and all that is needed to resume."""

from __future__ import annotations

import contextlib
import csv
import pathlib
import re
from collections.abc import Iterator, Mapping

from ... import environments
from ..._internal import extras, files
from ..labels import as_text
from ..loop import GameResult
from .jobs import Job

MAX_GAMES = 100_000
_MAX_BYTES = 100_000_000
_VERSION = 1
_COLUMNS = ("game", "seed", "episode", "score", "frames", "agent", "recipe", "format_version")
# Atari scores are whole. Three digits after a point or a comma may be a spreadsheet's thousands.
_WHOLE_NUMBER = re.compile(r"(-?\d{1,15})([.,]00?)?")


class _OtherEvaluation(ValueError):
    """A row that is sound, and must not be edited to fit."""


@contextlib.contextmanager
def locked(path: pathlib.Path) -> Iterator[None]:
    """Two evaluations that shared a file would each drop the other's games."""
    filelock = extras.require("filelock", extra="evaluate")
    try:
        lock = filelock.FileLock(path.with_name(f".{path.name}.lock")).acquire(timeout=0)
    except filelock.Timeout:
        raise RuntimeError(f"another evaluation is writing {path}: stop it, or choose another output") from None
    with lock:
        yield


def write(path: pathlib.Path, agent: str, recipe: str, results: Mapping[Job, GameResult]) -> None:
    settings = as_text(agent), as_text(recipe), _VERSION
    with files.atomic_write(path, "w") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_COLUMNS)
        writer.writerows((*job, round(score), frames, *settings) for job, (score, frames) in sorted(results.items()))


def read(path: pathlib.Path, agent: str, recipe: str) -> dict[Job, GameResult]:
    """The games in `path`, if it exists. They must be this agent's, under this recipe."""
    if not path.exists():
        return {}
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is past the limit of 100 MB for a score file: choose another output")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = [(number, [cell.strip() for cell in row]) for number, row in enumerate(csv.reader(file), 1)]
    except (UnicodeError, csv.Error) as error:
        raise ValueError(f"{path} is no CSV in UTF-8 ({error}): save it as that, or choose another output") from error

    lines = [(number, cells) for number, cells in lines if any(cells)]
    header = [name.lower() for name in lines[0][1]] if lines else list(_COLUMNS)
    results: dict[Job, GameResult] = {}
    number = lines[0][0] if lines else 0
    try:
        # Other columns are refused because the next write would drop them.
        if sorted(filter(None, header)) != sorted(_COLUMNS):
            raise ValueError(
                f"the first row must be the columns {','.join(_COLUMNS)}, with commas between them, "
                f"got {','.join(lines[0][1])!r:.200}"
            )
        for number, cells in lines[1:]:  # noqa: B007
            job, result = _parse_row(header, cells, {"agent": agent, "recipe": recipe})
            if results.setdefault(job, result) != result:
                raise ValueError(f"{job.game}, seed {job.seed}, episode {job.episode} has another result further up")
    except ValueError as error:
        way_out = "Choose" if isinstance(error, _OtherEvaluation) else "Put that right, or choose"
        raise ValueError(f"cannot resume {path}, row {number}: {error}. {way_out} another output") from error
    return results


def _parse_row(header: list[str], cells: list[str], settings: dict[str, str]) -> tuple[Job, GameResult]:
    row = {name: cell for name, cell in zip(header, cells, strict=False) if name}
    if len(row) != len(_COLUMNS) or sum(map(bool, cells)) != len(_COLUMNS):
        raise ValueError(f"expected {len(_COLUMNS)} values, got {','.join(cells)!r:.200}")
    if _whole_number(row, "format_version") != _VERSION:
        raise ValueError(f"it has format_version {row['format_version']}, and this framestep reads {_VERSION}")
    for name, wanted in settings.items():
        if row[name].lstrip("' ").casefold() != wanted.strip().lstrip("' ").casefold():
            raise _OtherEvaluation(f"it was played with {name} {row[name]!r:.300}, and this evaluation has {wanted!r}")
    seed, episode, score, frames = (_whole_number(row, name) for name in ("seed", "episode", "score", "frames"))
    return Job(environments.game_name(row["game"]), seed, episode), GameResult(float(score), frames)


def _whole_number(row: dict[str, str], name: str) -> int:
    if match := _WHOLE_NUMBER.fullmatch(row[name]):
        return int(match[1])
    raise ValueError(f"{name} must be a whole number in plain digits, without separators, got {row[name]!r:.100}")
