"""Completes a score file. Its rows are reused only if they have the right names, and their play repeats itself."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import pathlib
import sys
from collections.abc import Callable, Container, Iterable, Sequence

import tqdm

from ... import recordings
from ..._internal import files
from ..._internal.migrations import scores as old_scores
from ...environments import sources
from ...environments.recorder import tape
from ..csv_reader import Place
from ..labels import names_recipe
from . import builders, score_file
from .episodes import Batches, Entry, Job, Outcome, Task
from .score_file import Names, Row

Key = tuple[Entry, int, int]  # With the seed and the episode.
# It is told how many of the tasks, at their start, are repeats.
Runner = Callable[[Sequence[Task], int], Batches]

_WAYS_OUT = "choose another output, or start anew with --overwrite (overwrite=True)"


@dataclasses.dataclass
class Scores:
    """The file at `path`, which must hold the episodes of `entries` and no other run's.

    Attributes:
        own: The rows of the entries at `step`.
        others: Those of other steps and games, which are only kept.
    """

    path: pathlib.Path
    entries: Sequence[Entry]
    step: int | None
    overwrite: bool = False
    own: dict[Key, Row] = dataclasses.field(default_factory=dict)
    others: list[Row] = dataclasses.field(default_factory=list)

    def complete(self, tasks: list[Task], runner: Runner, record: pathlib.Path | None, progress: bool | None) -> None:
        """Plays the tasks that the file lacks, or that `record` lacks."""
        in_folder = _recorded_rows(record) if record and self.path.exists() else set()

        def read_and_find_missing() -> dict[Task, None]:
            self.read()
            done = {key for key, row in self.own.items() if not record or score_file.key_of(row.cells()) in in_folder}
            return dict.fromkeys(task for task in tasks if _key(task) not in done)

        with contextlib.ExitStack() as cleanup:
            if missing := read_and_find_missing():  # A finished file is only read, so it needs no lock.
                cleanup.enter_context(score_file.locked(self.path))
                missing = read_and_find_missing()  # Another evaluation may have added to it before the lock was ours.
            repeats = self._repeats(tasks, missing)
            to_play = list(repeats | missing)
            bar = tqdm.tqdm(
                total=len(tasks),
                initial=len(tasks) - len(missing),
                unit=" episodes",
                leave=False,
                disable=None if progress is None else not progress,
            )
            with contextlib.closing(runner(to_play, len(repeats))) as batches, bar:
                finished: dict[Task, Outcome] = {}
                for batch in batches:
                    for index, outcome in batch.items():
                        self._require_as_stored(task := to_play[index], outcome)
                        repeats.pop(task, None)
                        if task in missing:
                            finished[task] = outcome
                    if finished and not repeats:  # Until all have passed, these may be another agent's.
                        self._add(finished, record)
                        bar.update(len(finished))
                        finished = {}

    def read(self) -> None:
        self.own, self.others = {}, []
        if not self.path.exists() or (self.overwrite and self.step is None):
            return
        try:
            rows = score_file.read(self.path)
        except ValueError as error:
            raise ValueError(f"cannot resume: {error}. Put that right, or choose another output") from error
        owner_of = functools.cache(self._owner)
        for row in rows:
            if self.overwrite and row.step == self.step and any(row.game == entry.game for entry in self.entries):
                continue
            try:
                entry, names = owner_of(row.game, row.names, row.step, row.version)
                row = row._replace(**names._asdict())
                if entry is None:
                    self.others.append(row)
                elif self.own.setdefault((entry, row.seed, row.episode), row)[:5] != row[:5]:
                    raise ValueError(f"{Job(*row[:3])} has another result further up: remove one of them")
            except ValueError as error:
                raise ValueError(f"cannot resume {Place(self.path, row.number)}: {error}") from error

    def _owner(self, game: str, names: Names, step: int | None, version: int) -> tuple[Entry | None, Names]:
        """The entry that may reuse such a row, and the names under which the row is kept."""
        if (step is None) != (self.step is None):
            way_out = f"leave out step={self.step}" if step is None else "give a step too"
            raise ValueError(
                f"it has {'no step' if step is None else f'step {step}'}: {way_out}, or choose another output"
            )
        in_game = [entry for entry in self.entries if entry.game == game]
        candidates = dict.fromkeys(in_game or self.entries, names)
        if version != score_file.VERSION:
            candidates = {entry: _adopted(names, version, game, entry) for entry in candidates}
        for column in Names._fields:
            if column == "agent" and step != self.step:
                continue  # Each of a run's checkpoints has its own label.
            # Another game may have brought its own settings, so only the name of its recipe counts.
            words = 1 if column == "recipe" and not in_game else None
            matching = {
                entry: its
                for entry, its in candidates.items()
                if getattr(its.keys(), column).split()[:words] == getattr(entry.names.keys(), column).split()[:words]
            }
            if not matching:
                wanted = {getattr(entry.names, column) for entry in candidates}
                instead = f"has {wanted.pop()!r}" if len(wanted) == 1 else f"has no such {column} for {game}"
                can_overwrite = self.step is None or (column == "agent" and bool(in_game))
                way_out = _WAYS_OUT if can_overwrite else "a file holds one run, so choose another output"
                stored = f"{getattr(names, column)!r:.300}"
                raise ValueError(f"it was played with {column} {stored}, and this evaluation {instead}: {way_out}")
            candidates = matching
        entry, names = next(iter(candidates.items()))
        return (entry, entry.names) if in_game and step == self.step else (None, names)

    def _repeats(self, tasks: list[Task], missing: Container[Task]) -> dict[Task, None]:
        """Some stored play of each entry that has a task, in the order of play."""
        asked = {_key(task): task[1] for task in tasks}
        stored: dict[Entry, dict[Job, Row]] = {entry: {} for entry, _ in tasks}
        for key, row in self.own.items():
            stored.get(key[0], {})[asked.get(key) or Job(*row[:3], place=sys.maxsize)] = row
        stored = {entry: rows for entry, rows in stored.items() if rows}

        repeats: dict[Task, None] = {}
        for entry, rows in stored.items():
            is_object = isinstance(entry.builder, builders.FromObject)
            if is_object or isinstance(entry.builder, builders.FromBatched):
                job = min(rows, key=lambda job: job.place)  # Later ones may depend on what was played before them.
            elif with_checksum := [job for job, row in rows.items() if row.checksum]:
                job = min(with_checksum, key=lambda job: rows[job].frames)
            else:
                job = old_scores.episode_to_repeat(rows)
            # A user's game or wrapper may differ only in how it ends, and an object goes on to the next game.
            needs_end = entry.recipe.has_code() or sources.is_function(entry.source)
            needs_end |= is_object and len(repeats) < len(stored) - 1
            if (entry, job) not in missing:
                row = rows[job]
                steps = None if needs_end or row.checksum is None else row.checksum.half_steps
                job = job._replace(game=old_scores.seeded_as(row), is_recorded=False, stop_after=steps)
            repeats[entry, job] = None
        return repeats

    def _require_as_stored(self, task: Task, outcome: Outcome) -> None:
        if (row := self.own.get(_key(task))) is None:
            return
        job = task[1]
        if row.checksum and job.stop_after is not None:
            difference = outcome.checksum.of_all != row.checksum.of_half and "other actions, rewards or observations"
        elif outcome.result and outcome.result != (row.score, row.frames):
            score, frames = outcome.result
            difference = f"a score of {score:.10g} in {frames} frames, not {row.score:.10g} in {row.frames}"
        else:
            difference = row.checksum not in (None, outcome.checksum) and "other actions, rewards or observations"
        if difference:
            repeating = "build it anew for each episode, and let it draw only from its `seed` or the global generators"
            if isinstance(task[0].builder, builders.FromBatched):
                repeating = "if it samples, use the global generators, the same size, and the stored seeds first"
            raise ValueError(
                f"cannot resume {Place(self.path, row.number)}: playing {job} again gave {difference}. If the agent, "
                f"its weights, the game or the recipe's code has changed, {_WAYS_OUT}. If not, the agent cannot repeat "
                f"itself: {repeating}. Or put further episodes in another file, with other seeds"
            )

    def _add(self, outcomes: dict[Task, Outcome], record: pathlib.Path | None) -> None:
        rows = {}
        for (entry, job), (result, checksum, recording) in outcomes.items():
            assert result is not None
            row = rows[entry, job.seed, job.episode] = Row(*job[:3], *result, *entry.names, self.step, checksum)
            if record and recording:  # First, so that no score lacks its recording.
                with files.atomic_write(record / recording[0]) as file:
                    file.write(tape.with_row(recording[1], row.cells()))
        try:
            self.own |= rows
            score_file.write(self.path, [*self.others, *self.own.values()])
        except KeyboardInterrupt:
            score_file.write(self.path, [*self.others, *(self.own | rows).values()])
            raise

    def of(self, tasks: Iterable[Task]) -> dict[str, list[float]]:
        """Each game's scores, by seed and then episode."""
        scores = collections.defaultdict(list)
        for task in sorted(tasks, key=lambda task: task[1]):
            scores[task[1].game].append(self.own[_key(task)].score)
        return scores


def _key(task: Task) -> Key:
    entry, job = task
    return entry, job.seed, job.episode


def _adopted(names: Names, version: int, game: str, entry: Entry) -> Names:
    fits_but_for = functools.partial(names_recipe, names.recipe, entry.recipe)
    return old_scores.adopted(
        version, names, entry.names, fits_but_for, game == entry.game and sources.is_function(game)
    )


def _recorded_rows(folder: pathlib.Path) -> set[tuple[object, ...]]:
    if not any(folder.glob(f"*{tape.SUFFIX}")):
        return set()
    return {score_file.key_of(game.row) for game in recordings.load(folder, skip_damaged=True) if game.row}
