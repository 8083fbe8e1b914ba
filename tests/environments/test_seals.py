"""Damage to a state: any of it is refused in a sealed one, and whatever is out of range in an older one."""

import json

import pytest
import stored_states

import framestep
from framestep import environments

RELEASED = {row["case"]: row for row in stored_states.read("d71c92f/states.jsonl.xz")}


def other_values(value):
    if isinstance(value, str):
        return [None, value[:-1], value[: len(value) // 2] + "7" + value[len(value) // 2 :]]
    if isinstance(value, bool):
        return [None, not value, int(value)]
    if isinstance(value, int | float):
        return [None, value + 1, -1 - abs(value), str(value)]
    return [0] if value is None else [None, 1]


def changes(value, replacements, path=()):
    """Every copy of `value` in which one part, at any depth, has been replaced, with that part's path."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        replaced = [((*path, key), other) for other in replacements(item)]
        for where, changed in *replaced, *changes(item, replacements, (*path, key)):
            copy = value.copy()
            copy[key] = changed
            yield where, copy


def accepted(subject, damaged_states):
    """The paths of those that were not refused. A refusal must change nothing."""
    before, paths = subject.get_state(), []
    for path, damaged in damaged_states:
        try:
            subject.set_state(damaged)
        except ValueError:
            assert subject.get_state() == before, path
        else:
            paths.append(path)
            subject.set_state(before)
    return paths


def saved_and_played_on(case):
    build, num_steps = stored_states.CASES[case]
    subject = build(1)
    stored_states.play(subject, min(num_steps, 15))
    state = json.loads(json.dumps(subject.get_state()))
    stored_states.play(subject, 2)
    return subject, state


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("case", ["dqn_zoo", "gymnasium", "rllib", "pipeline_sb3", "vector", "own_moves"])
def test_any_changed_value_is_refused_and_changes_nothing(case):
    subject, state = saved_and_played_on(case)
    assert accepted(subject, changes(state, other_values)) == []


def test_a_state_that_is_damaged_in_place_after_a_restore_is_refused():
    env, state = saved_and_played_on("own_moves")
    env.set_state(state)
    state["inner"]["moves"][-1][1] += 1  # The button of an `act`.
    with pytest.raises(ValueError, match="fails its checksum"):
        env.set_state(state)


def test_a_state_cannot_pass_for_an_older_one():
    def rewritten(value, version, keeps_seal):
        if not isinstance(value, dict):
            return value
        kept = {key: rewritten(item, version, keeps_seal) for key, item in value.items() if keeps_seal or key != "seal"}
        return kept | {"version": version} if "version" in value else kept

    env, state = saved_and_played_on("dqn_zoo")
    state = json.loads(json.dumps(state).replace('"remaining": 107', '"remaining": 106'))
    assert state["inner"]["own"]["remaining"] < 107_000
    forms = [((version, keeps), rewritten(state, version, keeps)) for version in (1, 2, 3) for keeps in (False, True)]
    assert accepted(env, forms) == []


def test_a_state_opens_after_a_tool_has_sorted_its_keys_and_written_whole_numbers_without_a_point():
    env, state = saved_and_played_on("gymnasium")
    text = json.dumps(state, sort_keys=True, indent=1, ensure_ascii=False)
    assert ".0,\n" in text
    env.set_state(state)
    expected = stored_states.play(env, 20)
    env.set_state(json.loads(text.replace(".0,\n", ",\n").replace(".0\n", "\n")))
    assert stored_states.play(env, 20) == expected


def test_a_wrapper_may_add_keys_that_json_cannot_hold():
    class Noting(environments.Wrapper):
        def get_state(self):
            return super().get_state() | {"note": {1, 2}}

    env = environments.FrameCap(Noting(framestep.make("pong", seed=1)), 50)
    first = env.reset()
    state = env.get_state()
    state["inner"]["note"].add(3)
    env.step(0)
    assert (env.set_state(state).observation == first.observation).all()


def test_the_tally_of_a_foreign_game_is_sealed_and_its_older_form_opens():
    class Foreign:
        def __init__(self):
            game = environments.GymAtari("pong", 1)
            for name in "reset", "step", "action_spec", "observation_spec", "get_state", "set_state":
                setattr(self, name, getattr(game, name))

    env = environments.FrameCap(Foreign(), 50)
    stored_states.play(env, 4)
    state = env.get_state()
    assert accepted(env, changes(state, other_values)) == []
    older = {"inner": state["inner"]["inner"], "tally": {"score": 2.0, "frames": 3}, "lives": 1}
    env.set_state(state | {"inner": older})
    assert (env.tally.score, env.tally.frames, env.lives) == (2.0, 3, 1)
