"""The states of a vector environment and of its members."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ..._internal import states
from .members import Members, MemberStatus


class Saver:
    """Whatever it refuses changes nothing. `random` is the vector's own generator."""

    def __init__(self, members: Members, status: MemberStatus, autoreset_mode: AutoresetMode) -> None:
        self._members, self._status, self._everyone = members, status, range(members.num_envs)
        self._same_step = autoreset_mode is AutoresetMode.SAME_STEP
        self._kind = f"{members.num_envs} environments with autoreset mode {autoreset_mode.name}"
        self._columns = "reward", "has_columns", "game_over", *members.shared.info_columns  # Of an uncollected result.

    def save(self, random: np.random.Generator) -> dict[str, Any]:
        members = self._members
        envs = list(members.ask("get_state", dict.fromkeys(self._everyone)))
        outcomes, started = members.shared.outcomes, [index in self._status.started for index in self._everyone]
        own = [started, outcomes["terminated"], outcomes["truncated"], random.bit_generator.state]
        uncollected = [
            [index, {name: outcomes[name][index] for name in self._columns}, members.extras.get(index)]
            for index in members.ready
        ]
        return states.stamp(self._kind, envs=envs, own=states.encode(own), uncollected=states.encode(uncollected))

    def restore(self, state: dict[str, Any], random: np.random.Generator, seed: int | None) -> None:
        with states.undone_on_error(lambda: self.save(random), lambda before: self._restore(before, random)):
            self._restore(state, random, seed)

    def _restore(self, state: dict[str, Any], random: np.random.Generator, seed: int | None = None) -> None:
        members, status, outcomes = self._members, self._status, self._members.shared.outcomes
        with states.reading(self._kind, state) as state:
            started, outcomes["terminated"], outcomes["truncated"], generator = states.decode(state["own"])
            states.require(len(state["envs"]) == members.num_envs, "it lacks a part or has one too many")
            random.bit_generator.state = generator
            self._restore_uncollected(states.decode(state["uncollected"]))
        status.started = {index for index in self._everyone if started[index]}
        status.waiting = status.started.difference(members.ready)
        outcomes["needs_reset"] = [over for _, over in members.ask("set_state", dict(enumerate(state["envs"])), seed)]
        if not self._same_step:  # A wrapper may have ended an episode that its environment knows nothing of.
            outcomes["needs_reset"] |= outcomes["terminated"] | outcomes["truncated"]

    def _restore_uncollected(self, results: list[Any]) -> None:
        members, outcomes = self._members, self._members.shared.outcomes
        members.ready, members.extras = self._status.ids([index for index, _, _ in results]), {}
        for index, values, extras in results:
            if values.keys() != set(self._columns):
                raise ValueError("the state has uncollected results with other info: use the same setting of ram")
            if extras is not None:
                members.extras[index] = extras
            for name, value in values.items():
                outcomes[name][index] = value

    def save_members(self, chosen: Sequence[int]) -> list[Any]:
        return list(self._members.ask("get_member_state", dict.fromkeys(chosen)))

    def restore_members(self, each: Mapping[int, Any], seed: int | None) -> None:
        members = self._members
        if len(each) == 1 and not self._same_step:  # A single environment undoes a refused state by itself.
            results = members.ask("set_state", each, seed)
        else:
            with states.undone_on_error(
                lambda: members.ask("get_state", dict.fromkeys(each)),
                lambda before: members.ask("set_state", dict(zip(each, before, strict=True))),
            ):
                results = members.ask("set_state", each, seed)
                finished = [index for index, (started, over) in zip(each, results, strict=True) if started and over]
                if self._same_step and finished:
                    raise ValueError(
                        f"the states for environments {finished!r:.200} are of finished episodes, and SAME_STEP has "
                        "no step in which to reset them: save after the reset, or use another autoreset_mode"
                    )
        for index, (started, over) in zip(each, results, strict=True):
            outcome = members.shared.outcomes[index]
            outcome["terminated"], outcome["truncated"], outcome["needs_reset"] = False, False, over
            for group in self._status.started, self._status.waiting:
                (group.add if started else group.discard)(index)
