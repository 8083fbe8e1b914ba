"""States of versions 1 to 3, as the fields of today's. Each part's is converted when that part reads it.

Version 1 replays a whole game, version 2 has a snapshot, and version 3 has a seal on each part.
"""

from __future__ import annotations

import re
import zlib
from typing import Any

import dm_env
import numpy as np

from ..plain_data import checksum, decode, encode, require

OWN_CLASS = "the class "  # Begins the kind of a user's wrapper or game, which had no part of its own.
_SEALED = ", sealed"
# What each rule for lives was called: (checked, compared_with, then, zero_counts).
_LIFE_RULES = {
    ("repeat", "previous", "noop_repeat", False): "EpisodicLife",
    ("frame", "previous", "noop_frame", False): "EpisodicLife",
    ("repeat", "previous", "noop_and_press", False): "EpisodicLifeWithPress",
    ("repeat", "previous", "opening", False): "EpisodicLifeWithOpening",
    ("frame_finishing_repeat", "lowest", "nothing", True): "LowestLives",
    ("frame", "previous", "stale_picture", True): "StaleLives",
}
_RULE = "LifeRule(checked={!r}, compared_with={!r}, then={!r}, zero_counts={!r})"
_OLD_RULE_NAMES = {_RULE.format(*rule): name for rule, name in _LIFE_RULES.items()}


def upgrade(kind: str, state: Any) -> dict[str, Any]:
    """Today's fields for the part of this kind."""
    if kind.startswith(OWN_CLASS):
        return {"inner": state, "changes": None, "latest": None, "trial": None}
    if isinstance(state, dict) and "version" not in state:
        if kind == "the emulator":
            return _emulator_1(state) if "before_reset" in state else _emulator_2(state)
        if kind == "a tally" and "tally" in state:
            return {"inner": state["inner"], "own": _counted(state)}
    if not isinstance(state, dict) or "version" not in state:
        raise ValueError(f"expected a state from get_state(), got {state!r:.100}")
    if state["version"] not in (1, 2, 3):
        raise ValueError(f"the state has format version {state['version']!r}, not 1 to 4: upgrade framestep")
    _check_seal(state)
    saved_from = state["kind"].removesuffix(_SEALED)
    if (cap := re.match(r"FrameCap\((\d+)", kind)) and f"max_episode_frames={cap[1]}," in saved_from:
        return _cap_around(state, int(cap[1]))
    if saved_from != _old_kind(kind):
        raise misfit(saved_from, kind)
    return _fields(kind, {name: value for name, value in state.items() if name not in ("version", "kind", "seal")})


def misfit(saved_from: Any, kind: str) -> ValueError:
    return ValueError(
        f"the state was saved from {saved_from} and does not fit {kind}: restore it under the settings that saved it. "
        "If a release has changed their meaning, its changelog has the step"
    )


def _check_seal(state: dict[str, Any]) -> None:
    is_sealed = state["version"] == 3
    require(state["kind"].endswith(_SEALED) == is_sealed == ("seal" in state), "its version has been changed")
    if is_sealed:
        *names, seal = state["seal"].split()
        whole = f"{checksum({name: _as_sealed(state[name]) for name in names}):08x}" == seal
        require(whole, f"the part of {state['kind']:.100} fails its checksum")


class _SealedPart:
    """The seal of version 3 spelt another part's state so, if that had a seal of its own."""

    def __str__(self) -> str:
        return "{\0$plain\0}"


def _as_sealed(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "seal" in value.get("$plain", ()):
        return _SealedPart()
    return {key: _as_sealed(item) for key, item in value.items()}


def _old_kind(kind: str) -> str:
    if lives := re.fullmatch(r"EpisodicLife\((\d+, \d+), (.*)\)", kind):
        return f"{_OLD_RULE_NAMES.get(lives[2], lives[2])}({lives[1]})"
    return kind


def _fields(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    if kind.startswith("["):
        return {"stages": fields["stages"], "changes": None, "trial": None}
    if "own" not in fields:
        if kind.startswith("max_episode_steps="):
            return {"inner": fields["inner"], "own": {"elapsed_steps": fields["steps"]}}
        return fields
    if "envs" in fields:
        return fields | {"uncollected": encode(_uncollected(fields))}
    own = decode(fields["own"])
    if kind.startswith("GymAtari("):
        return {"inner": own["recording"], "own": _game(own, kind.split("'")[1])}
    if kind == "a tally":
        return {"inner": fields["inner"], "own": _counted(own)}
    if kind == "ToGymnasium":
        running, game_goes_on, steps, random = own
        own = {"running": running, "game_goes_on": game_goes_on, "game_steps": steps, "np_random": _generator(random)}
    elif kind == "FromDmEnv":
        own = {"running": own[0], "np_random": _generator(own[1])}
    elif not isinstance(own, dict):  # Observe.
        own = {"action": own}
    else:
        return {"inner": fields["inner"], **_episode_wrapper(kind, own)}
    return {"inner": fields["inner"], "own": encode(own)}


def _object(name: str, *arguments: Any) -> dict[str, Any]:
    return {"$object": [name, *arguments]}


def _ending(value: int | None) -> dict[str, Any] | None:
    return None if value is None else _object("Ending", value)


def _generator(state: Any) -> Any:
    np.random.PCG64(0).state = state  # Without a seal, damage must show before anything is assigned.
    return state


def _game(own: dict[str, Any], game: str) -> dict[str, Any]:
    latest = own["latest"] and (dm_env.StepType(own["latest"][0]), own["latest"][1], own["latest"][2])
    tally = _object("Tally", own["tally"]["score"], own["tally"]["frames"], 0.0, game)
    plain = encode({"np_random": _generator(own["random"]), "latest": latest})
    return plain | {"ending": _ending(own["ending"]), "tally": tally}


def _counted(own: dict[str, Any]) -> dict[str, Any]:
    return {"tally": _object("Tally", own["tally"]["score"], own["tally"]["frames"]), "lives": own["lives"]}


def _episode_wrapper(kind: str, own: dict[str, Any]) -> dict[str, Any]:
    others = {"pipeline": own.pop("pipeline")} if kind == "ProcessedEnvironment" else {}
    own["latest"] = own["latest"] and dm_env.TimeStep(dm_env.StepType(own["latest"][0]), *own["latest"][1:])
    if own.get("random"):
        np.random.RandomState(0).set_state(own["random"])
    if lives := re.match(r"EpisodicLife\((\d+)", kind):
        own["checked_lives"], own["frames_with_gray"] = own.pop("lives"), own.pop("frames", [])
        if "until_check" in own:
            own["position"], own["life_lost"] = int(lives[1]) - own.pop("until_check"), False
    return {"own": encode(own) | {"ending": _ending(own["ending"])}, **others}


def _cap_around(game: dict[str, Any], cap: int) -> dict[str, Any]:
    """Some recipes, such as iris, left to ALE a cap that is now a FrameCap's. Their states have the game there."""
    own = decode(game["own"])
    running = own["latest"] is not None and own["ending"] is None
    remaining = max(cap - own["tally"]["frames"], 1)
    return {
        "inner": game | {"kind": game["kind"].replace(f"max_episode_frames={cap},", "max_episode_frames=None,")},
        "own": {"running": running, "ending": _ending(own["ending"]), "latest": None, "remaining": remaining},
    }


def _uncollected(vector: dict[str, Any]) -> list[Any]:
    results, terminated = decode(vector.get("uncollected", [])), decode(vector["own"])[1]
    for index, values, extras in results:
        reported = extras is not None and "game" in extras.get("final_info", extras)
        values.setdefault("game_over", np.bool_(reported and terminated[index]))
    return results


def _emulator_1(state: dict[str, Any]) -> dict[str, Any]:
    """It holds the snapshot from before the game's reset, and every frame's button since."""
    snapshot, buttons, check = state["before_reset"], state["buttons"], state["check"]
    require(isinstance(buttons, bytes) and (check is not None or not buttons), "it lacks a part of the game")
    moves = [] if check is None else [["reset_game"], *buttons]
    fields = {"snapshot": snapshot.decode("latin-1"), "held": [0, 1.0], "moves": moves, "mode": None, "check": check}
    return fields | {"ale_py": "0.12.1"}  # Version 1 needed this one.


def _emulator_2(state: dict[str, Any]) -> dict[str, Any]:
    rest = repr([tuple(state["held"]), state["moves"], state["mode"], state["check"]])
    rest = rest.replace(".0", "")  # Some tools write 1.0 as 1.
    seal = zlib.crc32(rest.encode(), zlib.crc32(state["snapshot"].encode("latin-1", "replace")))
    require(seal == state["seal"], "the emulator's part fails its checksum")
    return {name: state[name] for name in ("snapshot", "held", "moves", "mode", "check", "ale_py")}


def upgrade_stage(saved: dict[str, Any]) -> dict[str, Any]:
    """A built-in stage's attributes. Their old forms have no version, and are known by their keys."""
    if "trailing_zeros" in saved:
        return {"frames": tuple(saved["frames"][: len(saved["frames"]) - saved["trailing_zeros"]])}
    if "dtype" in saved:
        form = None if saved["shape"] is None else (saved["shape"], np.dtype(saved["dtype"]))
        return saved | {"form": form, "needed_frames": tuple(saved["frames"])}
    if "health" in saved:
        return saved | {"health": saved["health"] and tuple(saved["health"])}
    return {"newest_first": tuple(saved["frames"])} if "frames" in saved else saved
