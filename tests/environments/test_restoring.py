"""The emulator's share of saving and restoring: all that ALE's own snapshot leaves out."""

import functools
import json
import sys

import ale_py
import numpy as np
import pytest
import restoring
from restoring import play
from support import assert_same_timestep

import framestep
from framestep import environments
from framestep.environments.emulator import history, saving, snapshots, state_format


@functools.cache
def pair(game, **settings):
    return tuple(environments.GymAtari(game, seed, **settings) for seed in (1, 2))


def recording_in(state):
    return recording_in(state["inner"]) if "inner" in state else state


def assert_goes_on_alike(env, other, count=40):
    other.set_state(json.loads(json.dumps(env.get_state())))
    assert (other.render() == env.render()).all()
    assert play(other, count) == play(env, count)


@pytest.mark.sample(every=2)
@pytest.mark.parametrize(
    ("game", "sticky_actions"),
    [
        ("breakout", 0.8),  # Paddles, and an action that is often held for longer than a state's replay.
        ("tic_tac_toe_3d", 0.25),  # Frames that do not finish.
    ],
)
def test_a_game_goes_on_exactly_from_any_frame(game, sticky_actions):
    make = functools.partial(environments.GymAtari, game, 1, sticky_actions=sticky_actions, max_episode_frames=200)
    differences, points = restoring.compare(make, seed=0, num_steps=40, num_random=2, num_brief=50)
    assert differences == []
    assert (points["reset"], points["cap"]) == (1, 1)


@pytest.mark.sweep
def test_a_game_goes_on_exactly_after_a_lost_life_and_a_game_over():
    make = functools.partial(framestep.make, "breakout", recipe="gymnasium", seed=1)
    differences, points = restoring.compare(make, seed=0, num_steps=30, num_random=1, num_brief=5)
    assert differences == []
    assert (points["lost life"], points["game over"]) == (1, 1)


@pytest.mark.sweep
def test_a_frame_that_draws_nothing_shows_the_same_old_picture():
    """The second frame of Tetris is such a one."""
    env, other = pair("tetris")
    play(other, 150)
    elsewhere = other.get_state()
    env.reset()
    saved, seen = zip(*((env.get_state(), restoring.observe(env, env.step(0))) for _ in range(8)), strict=True)
    for start in range(6):
        other.set_state(elsewhere)
        other.set_state(saved[start])
        assert tuple(restoring.observe(other, other.step(0)) for _ in range(2)) == seen[start : start + 2]


@pytest.mark.sweep
def test_adventure_places_its_objects_alike_after_a_restore():
    """Its reset draws from the sticky actions' generator, also where no action sticks."""
    env, other = pair("adventure", mode=2)
    env.reset()
    play(env, 10)
    assert_goes_on_alike(env, other, 2)
    env.reset(), other.reset()
    assert play(other, 5) == play(env, 5)


@pytest.mark.sweep
def test_miniature_golf_keeps_its_count_of_strokes():
    env, other = pair("miniature_golf")
    play(env, 80)
    assert_goes_on_alike(env, other)


def test_a_frame_that_took_several_tries_is_no_ordinary_one():
    env, finished = environments.GymAtari("tic_tac_toe_3d", 1), []
    while finished[-2:] != [False, True]:
        env.step(len(finished) // 10 % 2)
        snapshot = snapshots.as_bytes(env.ale.cloneState())
        finished.append(snapshots.frame_is_finished(snapshot))
    assert not snapshots.frame_is_ordinary(snapshot)


def test_a_state_replays_a_few_frames_at_any_depth():
    env = framestep.make("pong", recipe="gymnasium", seed=1)
    env.reset()
    for num_steps in 1, 1, 2, 3, 33, 300:
        for _ in range(num_steps):
            env.step(2)
        assert len(env.ale.history.buttons) < history.FRAMES_BETWEEN_MARKS + 4
        state = env.get_state()
        assert len(recording_in(state)["moves"]) <= 8
        assert len(json.dumps(state)) < 40_000


def test_snapshots_are_rare_until_the_first_save():
    env = framestep.make("pong", recipe="gymnasium", seed=1)
    env.reset()

    def longest_stretch():
        return max(env.step(2) and len(env.ale.history.buttons) for _ in range(140))

    assert longest_stretch() > history.FRAMES_BETWEEN_MARKS - 4
    env.get_state()
    assert longest_stretch() < saving.FRAMES_BETWEEN_MARKS_ONCE_SAVED + 4


def test_going_back_to_one_point_again_and_again_gives_states_of_that_point():
    env, other = pair("breakout", sticky_actions=0.5)
    play(env, 30)
    root, children = env.get_state(), []
    for seed in None, None, 3, None:
        env.set_state(root, seed=seed)
        play(env, 4)
        children.append(env.get_state())
        other.set_state(children[-1])
        assert play(other, 20) == play(env, 20)
    assert children[0] == children[1] == children[3] != children[2]


def test_lives_set_in_ram_are_restored():
    env, other = pair("breakout", sticky_actions=0.5)
    env.reset()
    env.ale.setRAM(57, 9)
    env.step(0)
    assert other.set_state(env.get_state()).observation[1] == 9
    assert isinstance(env.ale, ale_py.ALEInterface)


@pytest.mark.sample(every=5)
@pytest.mark.parametrize("frames_since", [0, 1, 5, 150])
@pytest.mark.parametrize(
    "change",
    [
        lambda ale, _: ale.setRAM(57, 9),
        lambda ale, _: [ale.act(ale_py.Action.LEFT, 0.3) for _ in range(3)],
        lambda ale, earlier: ale.restoreState(earlier[0]),
        lambda ale, earlier: ale.restoreSystemState(earlier[1]),
        lambda ale, _: ale.reset_game(),
        lambda ale, _: (ale.setDifficulty(1), ale.act(0), ale.setDifficulty(0)),
    ],
    ids=["setRAM", "act", "restoreState", "restoreSystemState", "reset_game", "setDifficulty"],
)
def test_a_change_through_ale_is_part_of_the_state(change, frames_since):
    env, other = pair("breakout", sticky_actions=0.5)
    env.reset()
    play(env, 10)
    earlier = env.ale.cloneState(), env.ale.cloneSystemState()
    play(env, 11)
    change(env.ale, earlier)
    play(env, frames_since)
    assert_goes_on_alike(env, other, 15)


def test_a_call_that_ale_refuses_leaves_the_game_fit_to_save():
    env, other = pair("breakout", sticky_actions=0.5)
    env.reset()
    with pytest.raises(RuntimeError, match="out of bounds"):
        env.ale.setRAM(128, 0)
    assert_goes_on_alike(env, other)


def test_a_change_that_was_not_recorded_is_noticed_and_kept():
    env, other = pair("breakout", sticky_actions=0.5)
    env.reset()
    play(env, 20)
    ale_py.ALEInterface.setRAM(env.ale, 57, 9)
    with pytest.raises(RuntimeError, match="other than through the methods"):
        env.get_state()
    play(env, 30)
    assert env.lives == 9
    assert_goes_on_alike(env, other)


@pytest.mark.sweep
def test_the_winner_of_reverse_checkers_is_known_in_an_emulator_that_was_never_reset():
    env, other = pair("video_checkers", mode=11)
    env.reset()
    play(env, 10)
    for index in range(35):
        env.ale.setRAM(index, 0)  # Clearing the board ends the game. Mode 1 would give +1.
    other.set_state(env.get_state())
    assert other.step(0).reward == env.step(0).reward == -1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: {"snapshot": saved.snapshot.replace(b"\xd2\xba\xd1\xba", b"1234")}, "cannot read this state"),
        (lambda saved: {"snapshot": b"another format"}, "cannot read this state"),
        (lambda saved: {"check": 1}, "did not lead to the saved screen"),
    ],
)
def test_a_state_that_another_ale_py_saved_names_it(change, message):
    env, other = pair("breakout", sticky_actions=0.5)
    env.reset()
    play(env, 9)
    state = env.get_state()
    saved = state_format.SavedGame.from_state(recording_in(state))
    recording_in(state).update(saved._replace(ale_py="9.9", **change(saved)).as_state())
    play(env, 7)
    other.set_state(env.get_state())
    with pytest.raises(ValueError, match=f"{message}.*saved with ale-py 9.9.*install ale-py==9.9"):
        env.set_state(state)
    assert play(env, 20) == play(other, 20)


def interrupt(work, line):
    """Raises KeyboardInterrupt at the `line`-th line of framestep that `work` runs. False if it ends sooner."""
    remaining = [line]

    def trace(frame, event, _):
        if not frame.f_globals["__name__"].startswith("framestep."):
            return None
        remaining[0] -= event == "line"
        if remaining[0] < 0:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize("processed", [False, True])
def test_after_ctrl_c_in_a_step_a_state_loads_or_saving_says_why_not(processed):
    env, other = pair("breakout", sticky_actions=0.5)
    if processed:
        env, other = (environments.ProcessedEnvironment(game, framestep.processors.atari()) for game in (env, other))
    env.reset()
    for _ in range(8):  # A state of the first frames would replay the slow reset.
        env.step(1)
    start, expected, outcomes, line = env.get_state(), env.step(2), set(), 0
    env.set_state(start)
    while line < 150 and interrupt(lambda: env.step(2), line):
        try:
            other.set_state(env.get_state())
        except RuntimeError as error:
            assert "a step was interrupted" in str(error)
            outcomes.add("refused")
        else:
            assert_same_timestep(other.step(3), env.step(3))
            outcomes.add("loaded")
        env.set_state(start)
        assert_same_timestep(env.step(2), expected)
        env.set_state(start)
        line += 1
    assert outcomes == {"refused", "loaded"}


@pytest.mark.sample(every=3)
@pytest.mark.parametrize(
    ("make", "seed"),
    [
        (lambda: framestep.make_gymnasium("breakout", recipe="sb3", sticky_actions=0.5, max_noops=1), {}),
        (lambda: framestep.make_gymnasium("breakout", recipe="dqn_zoo", max_noops=1), {"seed": 1}),
        (lambda: framestep.recipes.get("sb3", sticky_actions=0.5, max_noops=1).environment("breakout"), {}),
    ],
)
def test_after_ctrl_c_in_a_reset_a_state_loads_or_saving_says_why_not(make, seed):
    env, other = make(), make()
    env.reset()
    for _ in range(8):
        env.step(1)
    start, outcomes, line = env.get_state(), set(), 0
    while interrupt(lambda: env.reset(**seed), line):
        try:
            state = env.get_state()
        except RuntimeError as error:
            assert "interrupted" in str(error)
            outcomes.add("refused")
        else:
            other.set_state(state)
            np.testing.assert_equal(other.reset(), env.reset())
            outcomes.add("loaded")
        env.set_state(start)
        line += 1 + line // 4
    assert outcomes == {"refused", "loaded"}


def test_a_listener_gets_each_move_once_and_no_replay():
    env, other = (environments.GymAtari("breakout", seed, sticky_actions=0.5) for seed in (1, 2))
    env.reset()
    start, heard = env.get_state(), []
    env.ale.history.listener = lambda moves: heard.extend([None] if moves is None else moves)
    env.set_state(start, seed=4)
    play(env, 150)
    env.ale.setRAM(57, 9)
    play(env, 20)
    env.get_state()
    assert (heard[0], heard[1][0], heard[152], len(heard)) == (None, "reseed", ["setRAM", 57, 9], 173)
    other.set_state(start)
    for move in heard[1:]:
        other.ale.history.play(move) if isinstance(move, int) else other.ale.history.call(*move)
    assert play(other, 20)[-1][:3] == play(env, 20)[-1][:3]


def test_ctrl_c_while_saving_leaves_the_game_where_it_was():
    env, other = pair("breakout", sticky_actions=0.5)
    env.reset()
    play(env, 9)
    start = env.get_state()
    for line in range(0, 300, 11):
        for game in env, other:
            game.set_state(start)
            play(game, 12)
        interrupt(env.get_state, line)
        assert play(env, 6) == play(other, 6)
