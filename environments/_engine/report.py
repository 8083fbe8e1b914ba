"""Which parts of an environment the engine plays, and why not the others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...processors._engine import fusing, kernels, proof
from ...processors.stage import stage_name


class Part(NamedTuple):
    """A game, a wrapper or a stage. `reason` says why it runs as it is written, and is None if the engine plays it."""

    name: str
    reason: str | None

    def __str__(self) -> str:
        return f"{self.name}: {f'as written, since {self.reason}' if self.reason else 'by the engine'}"


class Report(tuple[Part, ...]):
    """Parts in the order in which a frame meets them. It prints as a line for each."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))

    def summary(self) -> str:
        """A line for each reason, or one that says that there is none."""
        reasons = {part.reason: [each.name for each in self if each.reason == part.reason] for part in self}
        lines = [f"{', '.join(names)}: as written, since {reason}" for reason, names in reasons.items() if reason]
        return "\n".join(lines) or "The engine plays every part."


def explain(subject: Any) -> Report:
    """Says which parts the engine plays, and why the others run as they are written.

    Args:
        subject: A pipeline, or any of framestep's environments. A vector answers for its first member.

    Returns:
        A `(name, reason)` for each part, where `reason` is None if the engine plays it. It prints as lines of text.
    """
    if hasattr(vector := getattr(subject, "unwrapped", subject), "explain"):
        return vector.explain()
    if hasattr(subject, "fused"):
        return Report(_stages(subject.fused))
    layers = list(_layers(subject))
    if not any(hasattr(layer, "engine") for layer in layers):
        raise TypeError(f"explain needs a Sequential, or an environment that runs a pipeline, got {subject!r:.100}")
    return Report(_parts(layers))


def _layers(environment: Any) -> Iterator[Any]:
    """Outermost first, and without the adapters to Gymnasium, which change no timestep."""
    while environment is not None:
        attributes = getattr(environment, "__dict__", {})
        if hasattr(environment, "observation_spec"):
            yield environment
        environment = next((attributes[key] for key in ("environment", "env") if key in attributes), None)


def _parts(layers: list[Any]) -> Iterator[Part]:
    engines = [getattr(layer, "engine", None) for layer in layers]
    for index in reversed(range(len(layers))):
        if engine := engines[index]:
            yield from _stages(engine.pipeline.fused)
        elif outer := next(filter(None, reversed(engines[:index])), None):
            outer.plan()
            yield Part(stage_name(layers[index]), outer.refusal)
        else:
            yield Part(stage_name(layers[index]), proof.NO_FAST_FORM)


def _stages(fused: fusing.Fused) -> Iterator[Part]:
    if fused.native:
        yield from _runs(fused.plan().runs)
        return
    for stage in fused.stages:
        inner = _own_engine(stage)
        yield from _stages(inner) if inner else [Part(stage_name(stage), kernels.OFF)]


def _own_engine(stage: Any) -> fusing.Fused | None:
    """That of a stage which runs others through a pipeline of its own, as OnKey does."""
    return getattr(getattr(stage, "pipeline", stage), "fused", None)


def _runs(runs: Sequence[fusing.Run]) -> Iterator[Part]:
    for run in fusing.opened(runs):
        for stage in run.stages:
            if inner := _own_engine(stage):
                yield from _stages(inner)
            elif run.inner and not run.objection:
                yield from _runs(run.inner)
            else:
                yield Part(stage_name(stage), run.objection)
