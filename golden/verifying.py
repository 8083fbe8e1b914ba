"""Records a golden file, plays it again, and finds where the first difference begins."""

from __future__ import annotations

import dataclasses
import difflib
import os
import pathlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import processors, recipes
from .._internal import files
from .._internal.files import Path
from ..environments.sources import Game, game_label
from ..recipes.catalog import BUILT_IN
from ..recipes.settings import STAGE_SETTINGS
from . import file_format
from .checksums import SOURCES, Row, Trace, outputs, trace
from .configuration import Configuration, Pipeline, configure, describe_recipe, own_wrappers
from .file_format import Record
from .tracer import StageError, name_of

SHIPPED = pathlib.Path(__file__).parent / "data"

ENGINE = "engine"
_INPUTS = {"synthetic": "the synthetic frames", "game": "the game"}


@dataclasses.dataclass(frozen=True)
class Verdict:
    """The result of checking a golden file. It is true if nothing differs, and prints as its report.

    Attributes:
        report: What was found, in words.
        input: The input on which the first difference appeared: "synthetic" or "game". None if no hash differs.
        timestep: The number of the first timestep that differs.
        layer: Where the difference begins: "input", "emulator" or a stage's name. It is "output" if each stage is
            right when run alone, and only the whole differs, "engine" if the definitions are right, but the engine
            gives something else, and "settings" if the hashes agree, but the game is set up otherwise.
    """

    report: str
    input: str | None = None
    timestep: int | None = None
    layer: str | None = None

    def __bool__(self) -> bool:
        return self.layer is None

    def __str__(self) -> str:
        return self.report


class _Layer(NamedTuple):
    """A place at which the recorded and the present checksums should be equal."""

    recorded: int
    present: int
    name: str
    explanation: str


def record(
    path: Path,
    pipeline: Pipeline | None = None,
    *,
    game: Game = "pong",
    recipe: str | recipes.Recipe = "dqn_zoo",
    seed: int = 1,
    steps: int = 100,
    overwrite: bool = False,
    **overrides: Any,
) -> None:
    """Writes a golden file: the hashes of every stage, on the synthetic frames and on a seeded game.

    Args:
        path: The JSON file to write.
        pipeline: Your own processor, or a function that builds one. The recipe then only starts and ends episodes.
            A recipe in this place is taken whole.
        game: A game's name, or a function that builds an environment.
        seed: Seeds the game and the random actions.
        steps: How many steps of the game to play.
        overwrite: Whether an existing file may be replaced.
        **overrides: Replace the recipe's fields.

    Raises:
        ValueError: If the pipeline gives different results in two runs.
        FileExistsError: If the file exists and `overwrite` is off.
    """
    configuration = configure(pipeline, game=game, recipe=recipe, seed=seed, steps=steps, **overrides)
    _check_target(files.user_path(path), overwrite)
    own = configuration.recipe.has_code()
    traces = {name: trace(configuration, name) for name in SOURCES}
    wrappers = own_wrappers(configuration.recipe)
    recorded = Record(configuration, own, wrappers, file_format.installed_versions(own), configuration.stages(), traces)

    again = check(str(path), recorded, configuration)
    if again.layer == ENGINE:
        raise ValueError(again.report)
    if not again:
        raise ValueError(
            f"two runs differ in {again.layer} at timestep {again.timestep}, so no golden file could verify: "
            "seed whatever is random there, and forget all state in reset()"
        )
    with files.atomic_write(path, "w") as file:
        file.write(file_format.to_text(recorded))
        _check_target(files.user_path(path), overwrite)  # The file may have appeared while we were recording.


def _check_target(path: pathlib.Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a file: name one, such as golden.json")
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists already: replace it with --overwrite or overwrite=True")


def verify(path: Path, pipeline: Pipeline | None = None, *, game: Game | None = None) -> Verdict:
    """Checks that the game and pipeline described in a golden file still give its hashes.

    A golden file holds no code and imports none, so whatever of your own it was recorded from is needed again.

    Args:
        path: A file that `record` wrote.
        pipeline: Your own processor, a function that builds one, or your recipe, which is checked whole.
        game: Your function that builds the environment, or the Gymnasium id that your recipe was recorded with.

    Raises:
        ValueError: If the file is not a valid golden file.
    """
    record = file_format.read(path)
    configuration = record.configuration
    if game is None and ":" in (label := game_label(configuration.game)):
        raise ValueError(
            f"{path} was recorded from the function {label:.100}, and a golden file imports no code: "
            "give the function again, with --environment_name=module:function or game=..."
        )
    if record.own_wrappers and not isinstance(pipeline, recipes.Recipe):
        raise ValueError(
            f"{path} was recorded with your own {', '.join(record.own_wrappers):.100}, and a golden file holds no "
            "code: give the whole recipe again, with --recipe=module:name or pipeline=recipe"
        )
    if pipeline is not None:
        configuration = configuration.with_pipeline(pipeline)
    elif record.own_pipeline:
        raise ValueError(
            f"{path} was recorded from your own pipeline, and a golden file holds no code: "
            "give the pipeline again, with --pipeline=module:function, --recipe=module:name or pipeline=..."
        )
    return check(str(path), record, configuration if game is None else configuration.with_game(game))


def verify_installation() -> dict[str, Verdict]:
    """Checks every built-in recipe against the golden files that ship with framestep, and gives verdicts by name."""
    records = {name: file_format.read(SHIPPED / f"{name}.json") for name in BUILT_IN}
    return {name: check(name, record, record.configuration) for name, record in records.items()}


def check(label: str, record: Record, configuration: Configuration) -> Verdict:
    """Compares the definitions with `record`, and then the engine with them. The numbers of steps must be equal."""
    stages = configuration.stages()
    rearranged = list(map(name_of, stages)) != list(map(name_of, record.stages))
    for name, recorded in record.traces.items():
        try:
            rows = list(zip(recorded, trace(configuration, name, like=recorded), strict=True))
        except StageError as error:
            return Verdict(f"{label}: on {_INPUTS[name]}, {error}", name, error.timestep, error.name)
        # Renaming, merging or reordering stages is no regression, if both ends of the pipeline stay the same.
        if rearranged and all(_ends(old) == _ends(new) for old, new in rows):
            continue
        layers = list(_layers(SOURCES[name], record.stages, stages))
        for timestep, (old, new) in enumerate(rows):
            differing = [layer for layer in layers if old.checksums[layer.recorded] != new.checksums[layer.present]]
            if differing or old.scalars != new.scalars:
                layer = (differing or layers[-1:])[0]
                heading = f"{label}: first difference at timestep {timestep} of {_INPUTS[name]}, in {layer.explanation}"
                report = "\n  ".join([heading, *_evidence(record, configuration, stages, old, new)])
                return Verdict(report, name, timestep, layer.name)

    for name, recorded in record.traces.items():
        if (departure := _where_the_engine_departs(configuration, name, recorded)) is not None:
            report = (
                f"{label}: first difference at timestep {departure} of {_INPUTS[name]}, in the engine "
                f"({processors.kernel_variant()}), although every definition agrees\n"
                "  this is a fault of framestep: please report it, and set FRAMESTEP_KERNELS=numpy until it is fixed"
            )
            return Verdict(report, name, departure, ENGINE)

    # A short run may never reach a frame limit or lose a life, so equal hashes say nothing of those.
    if changes := list(_changes_outside_the_pipeline(record.configuration.recipe, configuration.recipe)):
        return Verdict(f"{label}: the hashes agree, but {', '.join(changes)}", layer="settings")
    return Verdict(f"{label}: ok" + " (other stages, the same output)" * rearranged)


def _changes_outside_the_pipeline(recorded: recipes.Recipe, present: recipes.Recipe) -> Iterator[str]:
    for name, value in present.without_code().differences(recorded.without_code()).items():
        if name != "stages" and name not in STAGE_SETTINGS:
            yield f"{name} was {getattr(recorded, name)!r} and is {value!r}"


def _where_the_engine_departs(configuration: Configuration, name: str, defined: Trace) -> int | None:
    if processors.kernel_variant() == "numpy":
        return None
    rows = zip(defined, outputs(configuration, name, [row.frames for row in defined]), strict=True)
    return next((number for number, (old, new) in enumerate(rows) if old.checksums[-1] != new.checksums[-1]), None)


def _ends(row: Row) -> tuple[object, ...]:
    return row.checksums[0], row.checksums[-1], row.scalars


def _layers(source: str, recorded: list[str], present: list[str]) -> Iterator[_Layer]:
    """The layers in order. Stages are paired by name, and a run of unpaired ones counts as one layer."""
    before_stages = "the input" if source == "input" else "the emulator (its frames, rewards, lives or starts)"
    yield _Layer(0, 0, source, before_stages)
    old, new = list(map(name_of, recorded)), list(map(name_of, present))
    for change, old_start, old_stop, start, stop in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        removed, added = ", ".join(old[old_start:old_stop]), ", ".join(new[start:stop])
        if change == "equal":
            for index in range(start, stop):
                yield _Layer(index - start + old_start + 1, index + 1, new[index], f"stage {index + 1}, {new[index]}")
        elif change == "delete":
            yield _Layer(old_stop, stop, old[old_start], f"the lack of stage {old_start + 1}, {removed}")
        else:
            origin = f"in place of {removed}" if removed else "new"
            yield _Layer(old_stop, stop, new[start], f"stage {start + 1}, {added} ({origin})")
    yield _Layer(-1, -1, "output", "the output of the joined pipeline, although its stages agree one by one")


def _evidence(record: Record, configuration: Configuration, stages: list[str], old: Row, new: Row) -> Iterator[str]:
    """Lines for the report on what else has changed since the recording, and may be the cause."""
    if old.scalars != new.scalars:
        yield f"the output was {file_format.describe_row(old)}, and is {file_format.describe_row(new)}"
    for line in difflib.ndiff(record.stages, stages):
        if line[0] in "-+":
            yield f"{'recorded with' if line[0] == '-' else 'now with':13} {line[2:]}"
    was, now = (
        f"{game_label(c.game)}, seed {c.seed}, {describe_recipe(c.recipe.without_code())}"
        for c in (record.configuration, configuration)
    )
    if was != now:
        yield f"the configuration was {was}, and is {now}"
    if record.own_wrappers != (wrappers := own_wrappers(configuration.recipe)):
        yield f"your own wrappers were {record.own_wrappers}, and are {wrappers}"
    yield f"versions that changed: {', '.join(file_format.changed_versions(record)) or 'none'}"
