"""The vector environment against Gymnasium's own, over separate environments."""

import contextlib
import copy
import json

import ale_py
import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from vector_support import MODES_AND_WORKERS, SHORT, assert_same, make_vector, or_sweep, play, separate

import framestep
from framestep import processors, recipes


@pytest.mark.sweep
@pytest.mark.parametrize(("mode", "num_workers"), MODES_AND_WORKERS)
def test_results_equal_those_of_separate_environments(mode, num_workers):
    reference = separate(["breakout"] * 3, mode, recipe=SHORT)
    expected = [reference.reset(seed=5), *play(reference, 100)]
    steps = [result for result in expected if len(result) == 5]
    assert any(step[2].any() for step in steps) and any(step[3].any() for step in steps)
    with make_vector("breakout", 3, recipe=SHORT, num_workers=num_workers, autoreset_mode=mode) as envs:
        assert isinstance(envs, gymnasium.vector.VectorEnv)
        assert (envs.observation_space, envs.action_space) == (reference.observation_space, reference.action_space)
        assert_same([envs.reset(seed=5), *play(envs, 100)], expected)


@pytest.mark.sweep
@pytest.mark.parametrize("recipe", recipes.names())
def test_a_member_of_any_recipe_equals_a_single_environment(recipe):
    settings = {"recipe": recipe, "max_episode_frames": 240}
    reference = separate(["breakout"], **settings)
    expected = [reference.reset(seed=2), *play(reference, 85)]
    assert any(step[2] | step[3] for step in expected[1:])
    with make_vector("breakout", 1, num_workers=0, **settings) as envs:
        assert_same([envs.reset(seed=2), *play(envs, 85)], expected)


@pytest.mark.sweep
def test_different_games_a_users_recipe_and_a_partial_reset():
    def invert(timestep):
        return timestep._replace(observation=255 - timestep.observation)

    recipe = recipes.get("dqn_zoo", pipeline=lambda: processors.Sequential(processors.atari(), invert))
    games, mask = ["pong", "air_raid", "pong"], np.array([False, True, False])

    def run(envs):
        first = [envs.reset(seed=[3, 1, 2]), *play(envs, 10)]
        return [*first, envs.reset(seed=9, options={"reset_mask": mask}), *play(envs, 10)]

    with make_vector(games[:2], 3, recipe=recipe, num_workers=2, render_mode="rgb_array") as envs:
        assert envs.single_action_space.n == 18
        reference = separate(games, recipe=recipe, full_action_space=True, render_mode="rgb_array")
        assert_same(run(envs), run(reference))
        for padded, screen in zip(envs.render(), reference.render(), strict=True):
            assert_same(padded, np.concatenate([screen, np.zeros((250 - len(screen), 160, 3), np.uint8)]))


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_episodes_of_three_steps_under_gymnasiums_statistics(mode):
    def reward_one(timestep):
        return timestep if timestep.first() else timestep._replace(reward=1.0)

    recipe = recipes.get(
        "dopamine", max_episode_frames=12, pipeline=lambda: processors.Sequential(processors.atari(), reward_one)
    )
    with make_vector("pong", 2, recipe=recipe, num_workers=0, autoreset_mode=mode) as inner:
        envs = wrappers.RecordEpisodeStatistics(inner)
        envs.reset(seed=0)
        results = play(envs, 12)
    assert len(envs.return_queue) >= 6
    assert set(envs.return_queue) == set(envs.length_queue) == {3}
    final = results[2][4]["final_obs"][0] if mode is AutoresetMode.SAME_STEP else results[2][0][0]
    assert final[..., -1].any()  # A first observation has zeros there.


@pytest.mark.sweep
def test_under_gymnasiums_vector_wrappers():
    def wrapped(envs):
        envs = wrappers.NormalizeReward(wrappers.DtypeObservation(envs, np.float32))
        return wrappers.DictInfoToList(envs)

    with make_vector("breakout", 2, recipe=SHORT, num_workers=0) as inner:
        runs = [wrapped(inner), wrapped(separate(["breakout"] * 2, recipe=SHORT))]
        assert_same(*([envs.reset(seed=1), *play(envs, 80)] for envs in runs))


@pytest.mark.sweep
@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_step_can_be_collected_later_and_mistakes_move_no_game(num_workers):
    reference = separate(["pong"] * 2)
    reference.reset(seed=1)
    with make_vector("pong", 2, num_workers=num_workers) as envs:
        with pytest.raises(gymnasium.error.ResetNeeded):
            envs.step([0, 0])
        envs.reset(seed=1)
        before = envs.get_state()
        for actions, message in [
            ([0, 6], "environment 1: .* 0 to 5, got 6"),
            ([-1, 0], "environment 0: .* 0 to 5, got -1"),
            ([0, 1.5], "environment 1: .* got 1.5"),
            ([0], "expected 2 actions"),
        ]:
            with pytest.raises(ValueError, match=message):
                envs.step(actions)
        with pytest.raises(ValueError, match="reset_mask must be 2 booleans"):
            envs.reset(options={"reset_mask": [0, 1]})
        with pytest.raises(AttributeError, match=r"environment \d .*no_such_thing"):
            envs.call("no_such_thing")
        with pytest.raises(RuntimeError, match="step_async"):
            envs.step_wait()
        assert envs.get_state() == before

        actions = np.array([2, 3])
        envs.step_async(actions)
        actions[:] = 0
        with pytest.raises(RuntimeError, match="step_wait"):
            envs.step([0, 0])
        assert_same([envs.step_wait(), *play(envs, 5)], [reference.step(np.array([2, 3])), *play(reference, 5)])
    with pytest.raises(gymnasium.error.ClosedEnvironmentError):
        envs.step([0, 0])


@pytest.mark.sweep
@pytest.mark.parametrize(("mode", "num_workers"), MODES_AND_WORKERS)
def test_a_state_goes_on_with_another_number_of_workers(mode, num_workers):
    options = {"recipe": SHORT, "autoreset_mode": mode}
    with make_vector("breakout", 3, num_workers=0, **options) as envs:
        envs.reset(seed=1)
        while not (saved := envs.step([1, 1, 2]))[2].any():
            pass
        state = json.loads(json.dumps(envs.get_state()))

        def go_on(envs):
            if mode is AutoresetMode.DISABLED:
                envs.reset(options={"reset_mask": saved[2]})
            return play(envs, 70)

        expected = go_on(envs)
    with make_vector("breakout", 3, num_workers=num_workers, **options) as other:
        assert_same(other.set_state(state), saved[0])
        assert_same(go_on(other), expected)

        before = other.get_state()
        state["envs"][2]["inner"]["kind"] = "something else"
        with pytest.raises(ValueError, match=r"environment 2 .*something else"):
            other.set_state(state)
        assert other.get_state() == before


@pytest.mark.sample(every=5)
@pytest.mark.parametrize(
    ("game", "num_envs", "options", "kind", "message"),
    [
        ("pong", 0, {}, ValueError, "num_envs"),
        ("pong", 10**6, {}, ValueError, "num_envs"),
        ("pong", 60_000, {"resize_shape": (500, 500)}, MemoryError, "use fewer environments"),
        ("pong", 2, {"num_workers": -1}, ValueError, "num_workers"),
        ("pong", 2, {"seed": 1}, ValueError, r"reset\(seed=1\)"),
        ("pong", 2, {"autoreset_mode": "next"}, ValueError, "NextStep"),
        ("pong", 2, {"render_mode": "human"}, ValueError, "HumanRendering"),
        ("pong", 2, {"batch_size": 3}, ValueError, "batch_size must be a whole number from 1 to 2"),
        ("pong", 2, {"wrappers": gymnasium.Wrapper}, TypeError, "must be a list"),
        ("pong", 2, {"wrappers": [lambda env: None]}, TypeError, "must return a Gymnasium environment"),
        (["pong", "pnog"], 2, {}, ValueError, "pong"),
        (["pong", "alien"], 1, {}, ValueError, "from 1 to 1 games"),
        (["pong", "alien"], 2, {"full_action_space": False}, ValueError, "one action set"),
        (["pong", "air_raid"], 2, {"resize_shape": None, "num_workers": 0}, ValueError, "set resize_shape"),
        (["breakout", "pong"], 2, {"mode": 4, "num_workers": 1}, ValueError, "environment 1 .*no mode 4"),
    ],
)
def test_bad_settings_are_refused(game, num_envs, options, kind, message):
    with pytest.raises(kind, match=message):
        framestep.make_vector(game, num_envs, **options)


@pytest.mark.sweep
def test_games_do_not_share_the_stages_that_a_pipeline_function_hands_out():
    shared, seen = processors.atari(), []
    for options in {"pipeline": lambda: shared}, {}:
        with contextlib.closing(framestep.make_vector(["breakout", "pong"], 2, num_workers=0, **options)) as envs:
            envs.reset(seed=1)
            seen.append([envs.step([0, 0])[0] for _ in range(3)])
    assert np.array_equal(*seen)


def test_each_member_loads_its_game_once(monkeypatch):
    loads, load = [], ale_py.ALEInterface.loadROM
    monkeypatch.setattr(ale_py.ALEInterface, "loadROM", lambda *given: loads.append(load(*given)))
    with make_vector("pong", 2, num_workers=0, sticky_actions=0.123) as envs:  # No other test leaves such a console.
        for seed in 1, 2:
            envs.reset(seed=seed), envs.step([0, 0])
    assert len(loads) == 2


def test_a_copy_of_an_in_process_vector_reports_its_endings():
    envs = framestep.make_vector("pong", 1, num_workers=0, max_episode_frames=4)
    envs.reset(seed=1)
    assert copy.deepcopy(envs).step([0])[3].tolist() == [True]


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("change", [lambda stack: stack / 255, lambda stack: stack[..., :1]])
def test_an_observation_that_leaves_its_space_is_not_cast(change):
    def stage(timestep):
        return timestep if timestep.first() else timestep._replace(observation=change(timestep.observation))

    envs = framestep.make_vector(
        "pong", 1, num_workers=0, pipeline=lambda: processors.Sequential(processors.atari(), stage)
    )
    envs.reset(seed=1)
    with pytest.raises(RuntimeError, match=r"but uint8 \(84, 84, 4\)"):
        envs.step([0])


@pytest.mark.sweep
def test_kept_observations_never_change_and_dropped_ones_are_not_copied():
    reference = separate(["breakout"])
    reference.reset(seed=1)
    with make_vector("breakout", 1, num_workers=1) as envs:
        envs.reset(seed=1)
        views = [envs.step([2])[0][0, ::2].T for _ in range(6)]
        assert_same(views, [reference.step([2])[0][0, ::2].T for _ in range(6)])
        del views[:4]
        for _ in range(6):
            observations = envs.step([3])[0]
            assert not observations.flags.owndata
            expected = reference.step([3])[0]
            assert_same(observations, expected)
        observations[:] = 0
        assert_same(envs.reset(options={"reset_mask": np.array([False])})[0], expected)
        kept = envs.step([0])[0]
    assert_same(kept, reference.step([0])[0])


@pytest.mark.sweep
@pytest.mark.parametrize("games", [["pong", "skiing"], ["lost_luggage", "pong"]])
def test_an_action_means_the_same_in_every_game(games):
    """Skiing and Lost Luggage have only nine actions of their own, and ALE takes the others as no-ops."""
    with make_vector(games, 2, num_workers=0, max_noops=0) as envs:
        assert envs.single_action_space.n == 18
        assert envs.call("get_action_meanings")[0] == envs.call("get_action_meanings")[1]
        envs.reset(seed=1)
        twins = []
        for ale in envs.call("ale"):
            twins.append(twin := ale_py.ALEInterface())
            twin.setFloat("repeat_action_probability", 0)
            twin.loadROM(ale_py.roms.get_rom_path(games[len(twins) - 1]))
            twin.restoreState(ale.cloneState())
        for action in np.arange(18).repeat(5).tolist():
            envs.step([action] * 2)
            for twin, ale in zip(twins, envs.call("ale"), strict=True):
                for _ in range(4):
                    twin.act(action)
                assert_same(ale.getRAM(), twin.getRAM())
        envs.set_state(envs.get_state())


@pytest.mark.sweep
def test_a_state_moves_between_a_single_environment_and_a_member():
    single = framestep.make_gymnasium("breakout", recipe=SHORT)
    single.reset(seed=7)
    while not (ended := single.step(1))[2]:
        pass
    with make_vector("breakout", 2, recipe=SHORT, num_workers=1) as envs:
        envs.reset(seed=1)
        other = envs.get_state(0)
        assert_same(envs.set_state(single.get_state(), 1), ended[0])
        assert envs.get_state([1, 0]) == [single.get_state(), other]
        assert_same(envs.step([1, 1])[0][1], single.reset()[0])
        assert_same(envs.step([2, 2])[0][1], single.step(2)[0])

        single.set_state(json.loads(json.dumps(envs.get_state(0))))
        copies = envs.set_state([single.get_state()] * 2, [0, 1])
        assert_same(copies[0], copies[1])
        for action in [1, 3, 3, 2]:
            assert_same(envs.step([action] * 2)[0], np.stack([single.step(action)[0]] * 2))

        before = envs.get_state()
        for state, env_id, message in [
            ([other, other | {"kind": "something else"}], [0, 1], r"environment 1 .*something else"),
            (other, [0, 1], "one state for each of 2 ids"),
            (other, 2, "from 0 to 1, got 2"),
            ([other, other], [1, 1], "more than once"),
            (before, 0, "2 environments"),
        ]:
            with pytest.raises(ValueError, match=message):
                envs.set_state(state, env_id)
        assert envs.get_state() == before


@pytest.mark.parametrize("num_workers", or_sweep(0, 1))
def test_a_seed_gives_each_restored_member_draws_of_its_own(num_workers):
    def pictures(step):
        return np.stack([step(2 + number % 2) for number in range(30)])

    single = framestep.make_gymnasium("pong", sticky_actions=0.5, max_episode_frames=400)
    single.reset(seed=1)
    state, expected = single.get_state(), []
    for seed in 5, 6:
        single.set_state(state, seed=seed)
        expected.append(pictures(lambda action: single.step(action)[0]))
    assert not np.array_equal(*expected)
    with make_vector("pong", 2, sticky_actions=0.5, max_episode_frames=400, num_workers=num_workers) as envs:
        envs.set_state([state] * 2, [0, 1])
        whole = envs.get_state()
        for restore in lambda: envs.set_state(whole, seed=5), lambda: envs.set_state([state] * 2, [1, 0], seed=5):
            restore()
            assert_same(pictures(lambda action: envs.step([action] * 2)[0]), np.stack(expected, axis=1))
        with pytest.raises(ValueError, match="seed"):
            envs.set_state(whole, seed=-1)
        with pytest.raises(ValueError, match="one too many"):
            envs.set_state(whole | {"envs": whole["envs"] * 2})


@pytest.mark.sweep
@pytest.mark.parametrize(("mode", "num_workers"), MODES_AND_WORKERS)
def test_whole_raw_games_and_ram_are_reported(mode, num_workers):
    """Space Invaders pays 5 points or more, which the recipe clips to 1. This cap falls in the second life."""
    options = {"recipe": "sb3", "max_episode_frames": 1000, "episode_statistics": True, "ram": True}

    def readable(env):
        env.read_ram = env.ale.getRAM
        return env

    options |= {"num_workers": num_workers, "autoreset_mode": mode, "wrappers": [readable]}
    with make_vector("space_invaders", 1, **options) as envs:
        envs.reset(seed=1)
        raw, clipped, steps, lives = 0, 0, 0, 0
        while True:
            _, rewards, terminated, truncated, infos = envs.step([4])
            own = infos.get("final_info", infos)
            raw, clipped, lives = raw + own["raw_reward"][0], clipped + rewards[0], lives + terminated[0]
            steps += 1
            if "episode" in infos:
                break
            if terminated[0] and mode is not AutoresetMode.SAME_STEP:
                envs.reset() if mode is AutoresetMode.DISABLED else envs.step([0])
        assert truncated[0] and lives >= 1 and raw > clipped > 0
        assert infos["_episode"].tolist() == [True]
        assert (infos["episode"]["r"].tolist(), infos["episode"]["l"].tolist()) == ([raw], [steps])
        assert_same(infos["ram"], np.stack(envs.call("read_ram")))
