"""The CSV of an evaluation: one row for each finished game, and all that is needed to resume."""

from __future__ import annotations

import contextlib
import csv
import os
import pathlib
import re
from collections.abc import Iterable, Iterator

from ... import environments
from ..._internal import extras, files
from ..labels import as_text, name_key, recipe_label
from ..loop import GameResult
from .jobs import Entry, Job, Task

Results = dict[Task, GameResult]

MAX_GAMES = 100_000
_MAX_BYTES = 100_000_000
VERSION = 2
_NAMES = {1: ("agent", "recipe"), 2: ("agent", "recipe", "algorithm", "run")}
_COLUMNS = {version: (*Job._fields, *GameResult._fields, *names, "format_version") for version, names in _NAMES.items()}
# Atari scores are whole. Three digits after a point or a comma may be a spreadsheet's thousands.
_WHOLE_NUMBER = re.compile(r"(-?\d{1,15})([.,]00?)?")


class _OtherEvaluation(ValueError):
    """A row that is sound, and must not be edited to fit."""


class ScoreFile:
    """The file at `path`, which must hold the games of `entries` and no others."""

    def __init__(self, path: pathlib.Path, entries: Iterable[Entry]) -> None:
        self.path = path
        self._names = {
            entry: (entry.contestant.label, recipe_label(entry.recipe), entry.algorithm, entry.run) for entry in entries
        }
        self._owners = {
            (entry.only_game, *map(name_key, names[: len(columns)])): entry
            for entry, names in self._names.items()
            for columns in _NAMES.values()
        }

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Two evaluations that shared a file, by whatever link, would each drop the other's games."""
        filelock = extras.require("filelock", extra="evaluate")
        real = pathlib.Path(os.path.realpath(self.path))
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(real.with_name(f".{real.name}.lock")).acquire(timeout=0)
        except filelock.Timeout:
            raise RuntimeError(
                f"another evaluation is writing {self.path}: stop it, or choose another output"
            ) from None
        except OSError as error:
            raise files.write_error(self.path, error) from error
        with lock:
            yield

    def write(self, results: Results) -> None:
        cells = {entry: tuple(map(as_text, names)) for entry, names in self._names.items()}
        rows = [
            (*job, round(score), frames, *cells[entry], VERSION) for (entry, job), (score, frames) in results.items()
        ]
        with files.atomic_write(self.path, "w") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(_COLUMNS[VERSION])
            writer.writerows(sorted(rows, key=lambda row: (row[-3:], row)))

    def read(self) -> Results:
        lines = self._lines()
        if not lines:
            return {}
        number, first = lines[0]
        header = [name.lower() for name in first]
        results: Results = {}
        try:
            # Other columns are refused because the next write would drop them.
            versions = [key for key, columns in _COLUMNS.items() if sorted(columns) == sorted(filter(None, header))]
            if not versions:
                raise ValueError(
                    f"the first row must be the columns {','.join(_COLUMNS[VERSION])}, with commas between them, "
                    f"got {','.join(first)!r:.200}"
                )
            for number, cells in lines[1:]:  # noqa: B007
                task, result = self._parse_row(versions[0], header, cells)
                if results.setdefault(task, result) != result:
                    raise ValueError(f"{task[1]} has another result further up")
        except ValueError as error:
            way_out = "Choose" if isinstance(error, _OtherEvaluation) else "Put that right, or choose"
            raise ValueError(f"cannot resume {self.path}, row {number}: {error}. {way_out} another output") from error
        return results

    def _lines(self) -> list[tuple[int, list[str]]]:
        """The rows that are not empty, each with its number."""
        path = self.path
        if not path.exists():
            return []
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f"{path} is past the limit of 100 MB for a score file: choose another output")
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                lines = [(number, [cell.strip() for cell in row]) for number, row in enumerate(csv.reader(file), 1)]
        except (UnicodeError, csv.Error) as error:
            raise ValueError(
                f"{path} is no CSV in UTF-8 ({error}): save it as that, or choose another output"
            ) from error
        return [(number, cells) for number, cells in lines if any(cells)]

    def _parse_row(self, version: int, header: list[str], cells: list[str]) -> tuple[Task, GameResult]:
        row = {name: cell for name, cell in zip(header, cells, strict=False) if name}
        if len(row) != len(_COLUMNS[version]) or sum(map(bool, cells)) != sum(map(bool, row.values())):
            raise ValueError(f"expected {len(_COLUMNS[version])} values, got {','.join(cells)!r:.200}")
        if _whole_number(row, "format_version") != version:
            raise ValueError(f"it has format_version {row['format_version']}, and the columns of version {version}")
        seed, episode, score, frames = (_whole_number(row, name) for name in ("seed", "episode", "score", "frames"))
        job = Job(environments.game_name(row["game"]), seed, episode)
        owner = self._owner(job.game, {column: row[column] for column in _NAMES[version]})
        return (owner, job), GameResult(float(score), frames)

    def _owner(self, game: str, names: dict[str, str]) -> Entry:
        keys = tuple(map(name_key, names.values()))
        if owner := self._owners.get((game, *keys)) or self._owners.get((None, *keys)):
            return owner
        candidates = [ours for entry, ours in self._names.items() if entry.only_game in (None, game)]
        for index, (column, name) in enumerate(names.items()):
            matching = [ours for ours in candidates if name_key(ours[index]) == keys[index]]
            if not matching:
                wanted = {ours[index] for ours in candidates}
                instead = f"has {wanted.pop()!r}" if len(wanted) == 1 else f"has no such {column} for {game}"
                raise _OtherEvaluation(f"it was played with {column} {name!r:.300}, and this evaluation {instead}")
            candidates = matching
        raise AssertionError("an entry with all of these names is an owner")


def _whole_number(row: dict[str, str], name: str) -> int:
    if match := _WHOLE_NUMBER.fullmatch(row[name]):
        return int(match[1])
    raise ValueError(f"{name} must be a whole number in plain digits, without separators, got {row[name]!r:.100}")
