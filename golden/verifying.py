"""Plays a golden file again, and finds where the first difference begins."""

from __future__ import annotations

import dataclasses
import difflib
import pathlib
from collections.abc import Iterator
from typing import NamedTuple

from .._internal.files import Path
from .._tracing.configuration import Configuration, Pipeline, describe_recipe
from .._tracing.tracer import StageError, Stages, name_of
from ..recipes.catalog import BUILT_IN
from ..recipes.recipe import without_code
from . import file_format, versions
from .checksums import SOURCES, Row, trace_inputs
from .file_format import Record

SHIPPED = pathlib.Path(__file__).parent / "data"

_INPUTS = {"synthetic": "the synthetic frames", "game": "the game"}


@dataclasses.dataclass(frozen=True)
class Verdict:
    """The result of checking a golden file. It is true if nothing differs, and prints as its report.

    Attributes:
        report: What was found, in words.
        input: The input on which the first difference appeared: "synthetic" or "game". None if nothing differs.
        timestep: The number of the first timestep that differs.
        layer: Where the difference begins: "input", "emulator" or a stage's name. It is "output" if each stage is
            right when run alone, and only the whole pipeline differs.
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


def verify(path: Path, pipeline: Pipeline | None = None) -> Verdict:
    """Checks that the game and pipeline described in a golden file still give its hashes.

    Args:
        path: A file that `record` wrote.
        pipeline: Your own processor, or a function that builds one. A golden file holds no code, so a file that was
            recorded from your own pipeline needs that pipeline again.

    Returns:
        A verdict, which is true if nothing differs.

    Raises:
        ValueError: If the file is not a valid golden file.
    """
    record = file_format.read(path)
    configuration = record.configuration if pipeline is None else record.configuration.with_pipeline(pipeline)
    if record.own_pipeline and pipeline is None:
        raise ValueError(
            f"{path} was recorded from your own pipeline, and a golden file holds no code: "
            "give the pipeline again, with --pipeline=module:function, --recipe=module:name or pipeline=..."
        )
    return check(str(path), record, configuration)


def verify_installation() -> dict[str, Verdict]:
    """Checks every built-in recipe against the golden files that ship with framestep.

    Returns:
        The verdict on each recipe, by its name.
    """
    records = {name: file_format.read(SHIPPED / f"{name}.json") for name in BUILT_IN}
    return {name: check(name, record, record.configuration) for name, record in records.items()}


def check(label: str, record: Record, configuration: Configuration) -> Verdict:
    """Plays `configuration` and compares it with `record`. The two must have the same number of steps."""
    stages = Stages(configuration.processor()).descriptions
    rearranged = list(map(name_of, stages)) != list(map(name_of, record.stages))

    traces = trace_inputs(configuration, like=record.traces)
    for name in SOURCES:
        try:
            _, trace = next(traces)
        except StageError as error:
            return Verdict(f"{label}: on {_INPUTS[name]}, {error}", name, error.timestep, error.name)
        rows = list(zip(record.traces[name], trace, strict=True))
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
    return Verdict(f"{label}: ok" + " (other stages, the same output)" * rearranged)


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
        f"{c.game}, seed {c.seed}, {describe_recipe(without_code(c.recipe))}"
        for c in (record.configuration, configuration)
    )
    if was != now:
        yield f"the configuration was {was}, and is {now}"
    yield f"versions that changed: {', '.join(versions.changes(record.versions, record.own_pipeline)) or 'none'}"
